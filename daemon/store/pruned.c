#include "daemon/store/pruned.h"

#include <sys/param.h>

#include "common/limits.h"
#include "daemon/store/sql.h"
#include "daemon/store/store.h"

#define FORGOTTEN "pruned_forgotten"

int64_t store_pruned_forgotten(struct store *store)
{
    return store_meta(store, FORGOTTEN);
}

static void drop_run(struct store *store, int64_t run)
{
    const int64_t last = sql_read(store, "SELECT last FROM pruned_failures WHERE id = ?", "i", run);
    if (last > store_pruned_forgotten(store))
        store_set_meta(store, FORGOTTEN, last);
    sql_write(store, "DELETE FROM pruned_failures WHERE id = ?", "i", run);
}

void store_pruned_add(struct store *store, const struct job *job)
{
    if (sql_write(store,
                  "UPDATE pruned_failures SET last = ?1 WHERE last = ?1 - 1 "
                  "AND uid = ?2 AND state = ?3",
                  "iii", job->id, job->uid, job->latest.state))
        return;
    sql_write(store, "INSERT INTO pruned_failures VALUES (NULL, ?1, ?1, ?2, ?3)", "iii", job->id,
              job->uid, job->latest.state);
    const int64_t run = sqlite3_last_insert_rowid(store->db);
    if (run > LIMIT_PRUNED_RUNS)
        drop_run(store, run - LIMIT_PRUNED_RUNS);
}

void store_pruned_count(struct store *store, const struct selector *selector,
                        struct id_range window, int64_t counts[STATE_COUNT])
{
    sqlite3_stmt *row = sql_prepare(
        store, "SELECT first, last, uid, state FROM pruned_failures WHERE last >= ? ORDER BY last",
        "i", window.first);
    while (sql_step(store, row) && sqlite3_column_int64(row, 0) <= window.last) {
        const struct id_range run = {MAX(sqlite3_column_int64(row, 0), window.first),
                                     MIN(sqlite3_column_int64(row, 1), window.last)};
        const int state = sqlite3_column_int(row, 3);
        if (selector_has_user(selector, sqlite3_column_int64(row, 2)) && state >= 0 &&
            state < STATE_COUNT)
            counts[state] += selector_count_ids(selector, run);
    }
    sqlite3_reset(row);
}
