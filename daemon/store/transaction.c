/* Commits and rollbacks. */
#include "common/fault.h"
#include "daemon/store/batches.h"
#include "daemon/store/checkpoint.h"
#include "daemon/store/flush.h"
#include "daemon/store/sql.h"

bool store_pending(const struct store *store)
{
    return store->changed || store->failure;
}

int64_t store_writes(const struct store *store)
{
    return store->writes;
}

int64_t store_commits(const struct store *store)
{
    return store->commits;
}

void store_skip_commits(struct store *store, int64_t last)
{
    store->commits = last;
}

bool store_has_failed(const struct store *store)
{
    return store->failure;
}

/* Commits even if nothing has changed. */
static bool transaction_commit(struct store *store, struct error *error)
{
    blob_write_uses(store);
    batches_write_back(store);
    store_set_meta(store, META_COMMITS, store->commits + 1);
    sql_step(store, sql_prepare(store, "COMMIT", ""));
    if (store->failure)
        return sql_report(store, error);
    store->commits++;
    store->changed = false;
    return true;
}

bool store_commit(struct store *store, struct error *error)
{
    if (store->changed && fault_point("store-commit"))
        return error_set(error, ERROR_UNAVAILABLE, "cannot use the database: injected fault");
    return !store_pending(store) || transaction_commit(store, error);
}

void store_rollback(struct store *store)
{
    sqlite3_exec(store->db, "ROLLBACK", NULL, NULL, NULL);
    memset(store->blob_deltas, 0, sizeof(store->blob_deltas));
    memset(store->batches, 0, sizeof(store->batches));
    store->failure = SQLITE_OK;
    store->changed = false;
}

/* So that no descriptor is left to report an old failure. */
static bool flush_all_descriptors(struct store *store, struct error *error)
{
    struct flush flush;
    int failure = 0;
    for (size_t flusher = 0; flusher < FLUSHERS; flusher++) {
        flush = flush_plan(store, flusher);
        flush_run(&flush);
        failure = failure ? failure : flush.failure;
    }
    flush.failure = failure;
    flush_note(store, &flush);
    return !failure ||
           error_set(error, ERROR_UNAVAILABLE, "cannot flush the database: %s", strerror(failure));
}

/* Emptying the log frees space. After a failed flush it is a must: the kernel does not write those
 * pages again, and at power loss the hole would take every later commit with it. */
bool store_probe(struct store *store, struct error *error)
{
    store_rollback(store);
    store->flush_failed &= !checkpoint_empty_log(store);
    if (store->flush_failed)
        return error_set(error, ERROR_UNAVAILABLE,
                         "cannot flush the database: its log cannot be written anew");
    if (transaction_commit(store, error))
        return flush_all_descriptors(store, error);
    store_rollback(store);
    return false;
}

static int64_t free_pages(struct store *store)
{
    return sql_read(store, "PRAGMA freelist_count", "");
}

bool store_is_sparse(struct store *store)
{
    return free_pages(store) > sql_read(store, "PRAGMA page_count", "") / 4;
}

/* It ends with a checkpoint, which also erases deleted jobs from the log. */
bool store_shrink(struct store *store)
{
    blob_write_uses(store);
    if (free_pages(store) == 0 && !store->has_deleted)
        return false;
    sql_write(store, "PRAGMA incremental_vacuum(64)", "");
    if (free_pages(store) == 0) {
        store->has_deleted = false;
        checkpoint_demand_erasure(store);
    }
    return !store->failure;
}
