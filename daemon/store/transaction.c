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

static void commit_database(struct store *store)
{
    struct journal *journal = &store->journal;
    uint64_t seed;
    sqlite3_randomness(sizeof(seed), &seed);
    journal->bypassed = true;
    store_set_meta(store, JOURNAL_SEED, (int64_t)seed);
    checkpoint_before_write(store);
    sql_step(store, sql_prepare(store, "COMMIT", ""));
    if (store->failure)
        return;
    store->files[FLUSHED_LOG].written_in = ++store->commits;
    if (journal->length > 0)
        journal->kept_until = store->commits;
    journal_rewind(journal, seed);
    journal_begin_entry(journal);
    if (journal->replayed && sql_script(store, "PRAGMA cache_spill = ON"))
        journal->replayed = false;
    checkpoint_after_write(store);
}

static bool commit(struct store *store, struct error *error)
{
    if (store->changed) {
        blob_write_uses(store);
        batches_write_back(store);
        if (!store->failure && store->checkpoint.stage != CHECKPOINT_DUE &&
            journal_append(&store->journal, store->flushed))
            store->files[FLUSHED_JOURNAL].written_in = ++store->commits;
        else
            commit_database(store);
    }
    if (store->failure)
        return sql_report(store, error);
    store->changed = false;
    return true;
}

bool store_commit(struct store *store, struct error *error)
{
    if (store->changed && fault_point("store-commit"))
        return error_set(error, ERROR_UNAVAILABLE, "cannot use the database: injected fault");
    return commit(store, error);
}

bool transaction_commit_database(struct store *store, struct error *error)
{
    store->journal.bypassed = store->changed = true;
    return commit(store, error);
}

static void replay(struct store *store)
{
    store->replay_failed = false;
    store->failure = SQLITE_OK;
    replay_journal(store);
    store->replay_failed = store->failure != SQLITE_OK;
    store->failure = SQLITE_OK;
}

void store_rollback(struct store *store)
{
    sql_drop_transaction(store);
    replay(store);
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
    sql_drop_transaction(store);
    store->flush_failed &= !checkpoint_empty_log(store);
    replay(store);
    if (store->flush_failed)
        return error_set(error, ERROR_UNAVAILABLE,
                         "cannot flush the database: its log cannot be written anew");
    if (transaction_commit_database(store, error))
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

/* It ends with a checkpoint, which also erases deleted jobs from the log and the journal. */
bool store_shrink(struct store *store)
{
    blob_write_uses(store);
    if (free_pages(store) == 0 && !store->has_deleted)
        return false;
    store->journal.bypassed = true;
    sql_write(store, "PRAGMA incremental_vacuum(64)", "");
    if (free_pages(store) == 0) {
        store->has_deleted = false;
        checkpoint_demand(store);
    }
    return !store->failure;
}
