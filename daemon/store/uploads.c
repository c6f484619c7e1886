#include "daemon/store/uploads.h"

#include "daemon/store/sql.h"

struct upload_row store_upload(struct store *store, const char *path)
{
    sqlite3_stmt *row =
        sql_prepare(store, "SELECT job, size, boot FROM uploads WHERE path = ?", "t", path);
    if (!sql_step(store, row))
        return (struct upload_row){0};
    const struct upload_row found = {sqlite3_column_int64(row, 0), sqlite3_column_int64(row, 1),
                                     sqlite3_column_int64(row, 2)};
    sqlite3_reset(row);
    return found;
}

void store_upload_add(struct store *store, const char *path, struct upload_row row)
{
    sql_write(store, "INSERT INTO uploads VALUES (?, ?, ?, ?)", "tiii", path, row.job, row.size,
              row.boot);
}

void store_upload_remove(struct store *store, const char *path)
{
    sql_write(store, "DELETE FROM uploads WHERE path = ?", "t", path);
}

int64_t store_upload_next_stale(struct store *store, int64_t boot, int64_t after)
{
    return sql_read(store, "SELECT min(job) FROM uploads WHERE boot NOT IN (0, ?) AND job > ?",
                    "ii", boot, after);
}
