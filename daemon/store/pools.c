#include "daemon/store/pools.h"

#include "daemon/store/sql.h"

bool store_pool_load(struct store *store, const char *name, struct pool *pool,
                     struct buffer *overrides)
{
    sqlite3_stmt *row =
        sql_prepare(store,
                    "SELECT shutdown, paused, largest, completed, rejected, discarded,"
                    " caller_runs, overrides FROM pools WHERE name = ?",
                    "t", name);
    if (!sql_step(store, row))
        return false;
    pool->shutdown = (enum shutdown_mode)sqlite3_column_int(row, 0);
    pool->paused = sqlite3_column_int(row, 1);
    pool->counters = (struct pool_counters){
        .largest = sqlite3_column_int64(row, 2),
        .completed = sqlite3_column_int64(row, 3),
        .rejected = sqlite3_column_int64(row, 4),
        .discarded = sqlite3_column_int64(row, 5),
        .caller_runs = sqlite3_column_int64(row, 6),
    };
    sql_bytes(row, 7, overrides);
    sqlite3_reset(row);
    return true;
}

void store_pool_save(struct store *store, const char *name, const struct pool *pool,
                     const char *overrides)
{
    sql_change(
        store,
        sql_prepare(store,
                    "INSERT INTO pools VALUES (?1, ?2, ?3, 0, 0, 0, 0, 0, ?4)"
                    " ON CONFLICT (name) DO UPDATE SET shutdown = ?2, paused = ?3, overrides = ?4",
                    "tiit", name, (int64_t)pool->shutdown, (int64_t)pool->paused, overrides));
}

void store_pool_save_counters(struct store *store, const char *name,
                              const struct pool_counters *counters)
{
    sql_write(store,
              "UPDATE pools SET largest = ?, completed = ?, rejected = ?,"
              " discarded = ?, caller_runs = ? WHERE name = ?",
              "iiiiit", counters->largest, counters->completed, counters->rejected,
              counters->discarded, counters->caller_runs, name);
}

bool store_pool_known(struct store *store, const char *name)
{
    return sql_read(store, "SELECT 1 FROM pools WHERE name = ?", "t", name);
}

void store_added_pool_save(struct store *store, const char *name, const char *settings)
{
    if (settings)
        sql_write(store, "REPLACE INTO added_pools VALUES (NULL, ?, ?)", "tt", name, settings);
    else
        sql_write(store, "DELETE FROM added_pools WHERE name = ?", "t", name);
}

int64_t store_added_pool_next(struct store *store, int64_t after, struct buffer *name,
                              struct buffer *settings)
{
    sqlite3_stmt *row = sql_prepare(
        store, "SELECT id, name, settings FROM added_pools WHERE id > ? ORDER BY id", "i", after);
    if (!sql_step(store, row))
        return 0;
    const int64_t id = sqlite3_column_int64(row, 0);
    sql_bytes(row, 1, name);
    sql_bytes(row, 2, settings);
    sqlite3_reset(row);
    return id;
}
