#include "daemon/store/windows.h"

#include "daemon/store/sql.h"

void store_window_save(struct store *store, const struct window_row *row)
{
    AUTO_BUFFER struct buffer jobs = {0};
    buffer_set(&jobs, row->jobs, sizeof(row->jobs));
    sql_write(store, "REPLACE INTO windows VALUES (?, ?, ?)", "iib", row->board, row->boot, &jobs);
}

void store_window_delete(struct store *store, int64_t board)
{
    sql_write(store, "DELETE FROM windows WHERE board = ?", "i", board);
}

bool store_window_next(struct store *store, struct window_row *row)
{
    sqlite3_stmt *found =
        sql_prepare(store, "SELECT board, boot, jobs FROM windows WHERE board > ? ORDER BY board",
                    "i", row->board);
    if (!sql_step(store, found))
        return false;
    AUTO_BUFFER struct buffer jobs = {0};
    row->board = sqlite3_column_int64(found, 0);
    row->boot = sqlite3_column_int64(found, 1);
    sql_bytes(found, 2, &jobs);
    sqlite3_reset(found);
    if (jobs.length != sizeof(row->jobs))
        return sql_check(store, SQLITE_CORRUPT);
    memcpy(row->jobs, jobs.data, jobs.length);
    return true;
}
