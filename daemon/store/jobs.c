#include "daemon/store/jobs.h"

#include "daemon/store/sql.h"

void job_free(struct job *job)
{
    fields_free(&job_fields, &job->spec);
    buffer_free(&job->run_as);
    attempt_clear(&job->latest);
}

void attempt_clear(struct attempt *attempt)
{
    buffer_free(&attempt->reason);
    buffer_free(&attempt->node);
    buffer_free(&attempt->cards);
    buffer_free(&attempt->output);
    *attempt = (struct attempt){
        .number = attempt->number,
        .state = attempt->state,
        .exit_code = -1,
        .cpu_us = -1,
        .max_rss_bytes = -1,
    };
}

void store_job_put_blobs(struct store *store, const struct job_spec *spec, struct job_blobs *blobs)
{
    blobs->base_env = blobs->base_env ? blobs->base_env : blob_put(store, &spec->base_env);
    blobs->env = blobs->env ? blobs->env : blob_put(store, &spec->env);
    blobs->input = blobs->input ? blobs->input : blob_put(store, &spec->input);
}

void job_use_blobs(struct store *store, struct job_blobs blobs, int64_t change)
{
    blob_use(store, blobs.base_env, change);
    blob_use(store, blobs.env, change);
    blob_use(store, blobs.input, change);
}

bool store_job_state(struct store *store, int64_t id, int64_t uid, enum job_state *state)
{
    return store_job_states(store, id, 1, uid, state) == 1;
}

size_t store_job_states(struct store *store, int64_t first, size_t count, int64_t uid,
                        enum job_state *states)
{
    sqlite3_stmt *row = sql_prepare(store,
                                    "SELECT id, state FROM jobs WHERE id BETWEEN ?1 AND ?2"
                                    " AND (?3 < 0 OR +uid = ?3) ORDER BY id",
                                    "iii", first, first + ((int64_t)count - 1), uid);
    size_t found = 0;
    while (sql_step(store, row) && sqlite3_column_int64(row, 0) == first + (int64_t)found)
        states[found++] = (enum job_state)sqlite3_column_int(row, 1);
    sqlite3_reset(row);
    return found;
}

void store_job_delete(struct store *store, const struct job *job)
{
    sql_write(store, "DELETE FROM jobs WHERE id = ?", "i", job->id);
    if (job->latest.number > (job->latest.started_at != 0))
        sql_write(store, "DELETE FROM attempts WHERE job = ?", "i", job->id);
    job_use_blobs(store, job->blobs, -1);
    store->has_deleted = true;
}

int64_t store_job_output(struct store *store, const struct job *job)
{
    const struct attempt *latest = &job->latest;
    const int64_t earlier =
        latest->number > (latest->started_at != 0)
            ? sql_read(store, "SELECT sum(out_kept + err_kept) FROM attempts WHERE job = ?", "i",
                       job->id)
            : 0;
    return earlier + latest->streams[STREAM_STDOUT].kept + latest->streams[STREAM_STDERR].kept;
}

void store_job_load_blobs(struct store *store, struct job *job)
{
    blob_get(store, job->blobs.base_env, &job->spec.base_env);
    blob_get(store, job->blobs.env, &job->spec.env);
    blob_get(store, job->blobs.input, &job->spec.input);
}

int64_t store_job_by_key(struct store *store, int64_t uid, const char *key)
{
    return sql_read(store, "SELECT id FROM jobs WHERE uid = ? AND key = ?", "it", uid, key);
}

int64_t store_job_count(struct store *store)
{
    return sql_read(store, "SELECT count(*) FROM jobs", "");
}

int64_t store_job_last_id(struct store *store)
{
    const int64_t stored = sql_read(store, "SELECT max(id) FROM jobs", "");
    const int64_t handed_out = store_meta(store, "last_id");
    return stored > handed_out ? stored : handed_out;
}
