#include "daemon/store/recent_use.h"

#include "daemon/store/sql.h"

/* Both figures are stored in thousandths. */
#define SCALE 1000

void store_recent_use_load(struct store *store, const char *pool, struct pool_user *user)
{
    sqlite3_stmt *row =
        sql_prepare(store, "SELECT at, amount, starts FROM recent_use WHERE pool = ? AND uid = ?",
                    "ti", pool, (int64_t)user->uid);
    if (!sql_step(store, row))
        return;
    user->use.at = sqlite3_column_int64(row, 0);
    user->use.amount = sqlite3_column_double(row, 1) / SCALE;
    user->use.starts = sqlite3_column_double(row, 2) / SCALE;
    sqlite3_reset(row);
}

void store_recent_use_save(struct store *store, const char *pool, const struct pool_user *user)
{
    sql_write(store, "REPLACE INTO recent_use VALUES (?, ?, ?, ?, ?)", "tiiii", pool,
              (int64_t)user->uid, user->use.at, (int64_t)(user->use.amount * SCALE),
              (int64_t)(user->use.starts * SCALE));
}
