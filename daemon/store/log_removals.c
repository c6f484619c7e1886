#include "daemon/store/log_removals.h"

#include "daemon/store/sql.h"

void store_log_removal_add(struct store *store, struct log_removal removal)
{
    sql_write(store, "INSERT INTO log_removals VALUES (?, ?)", "ii", removal.job, removal.attempts);
}

void store_log_removal_remove(struct store *store, int64_t job)
{
    sql_write(store, "DELETE FROM log_removals WHERE job = ?", "i", job);
}

bool store_log_removal_next(struct store *store, struct log_removal *removal)
{
    sqlite3_stmt *row =
        sql_prepare(store, "SELECT job, attempts FROM log_removals WHERE job > ? ORDER BY job", "i",
                    removal->job);
    if (!sql_step(store, row))
        return false;
    *removal = (struct log_removal){sqlite3_column_int64(row, 0), sqlite3_column_int64(row, 1)};
    sqlite3_reset(row);
    return true;
}
