#include "daemon/store/keyed_members.h"

#include "daemon/store/sql.h"

bool store_keyed_add(struct store *store, int64_t batch, const struct job *job, int64_t newest)
{
    return sql_write(store, "INSERT OR IGNORE INTO keyed_members VALUES (?, ?, ?, ?, 0)", "iiii",
                     job->id, batch, newest, job->latest.state);
}

int64_t store_keyed_next_batch(struct store *store, int64_t job, int64_t after)
{
    return sql_read(store, "SELECT min(batch) FROM keyed_members WHERE job = ? AND batch > ?", "ii",
                    job, after);
}

void store_keyed_update(struct store *store, const struct job *job, bool pruned)
{
    if (store_keyed_next_batch(store, job->id, 0))
        sql_write(store, "UPDATE keyed_members SET state = ?, pruned = ? WHERE job = ?", "iii",
                  job->latest.state, (int64_t)pruned, job->id);
}

int64_t store_keyed_count(struct store *store, int64_t batch, int64_t counts[STATE_COUNT])
{
    int64_t pruned = 0;
    sqlite3_stmt *row = sql_prepare(store,
                                    "SELECT state, count(*), sum(pruned) FROM keyed_members WHERE "
                                    "batch = ? AND state BETWEEN 0 AND ? GROUP BY state",
                                    "ii", batch, (int64_t)STATE_COUNT - 1);
    while (sql_step(store, row)) {
        counts[sqlite3_column_int(row, 0)] += sqlite3_column_int64(row, 1);
        pruned += sqlite3_column_int64(row, 2);
    }
    return pruned;
}

void store_keyed_lower_first_ids(struct store *store, int64_t batch, struct standing *first_ids)
{
    for (enum job_state state = 0; state < STATE_COUNT; state++) {
        int64_t *first =
            state_is_final(state) ? &first_ids->first_unsuccessful : &first_ids->first_unfinished;
        const int64_t joined_after = sql_read(
            store, "SELECT min(joined_after) FROM keyed_members WHERE batch = ? AND state = ?",
            "ii", batch, (int64_t)state);
        if (state != STATE_SUCCEEDED && joined_after && joined_after < *first)
            *first = joined_after;
    }
}
