#include "daemon/store/shreds.h"

#include "daemon/store/sql.h"

void store_shred_add(struct store *store, struct shred shred)
{
    sql_change(store, sql_prepare(store, "INSERT INTO shreds VALUES (?, ?)", "ii", shred.job,
                                  shred.attempts));
}

void store_shred_remove(struct store *store, int64_t job)
{
    sql_change(store, sql_prepare(store, "DELETE FROM shreds WHERE job = ?", "i", job));
}

bool store_shred_next(struct store *store, struct shred *shred)
{
    sqlite3_stmt *row = sql_prepare(
        store, "SELECT job, attempts FROM shreds WHERE job > ? ORDER BY job", "i", shred->job);
    if (!sql_step(store, row))
        return false;
    *shred = (struct shred){sqlite3_column_int64(row, 0), sqlite3_column_int64(row, 1)};
    sql_finish(row);
    return true;
}
