/* Transactions. */
#include "common/fault.h"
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

static bool commit(struct store *store, struct error *error)
{
    if (store->changed) {
        blob_write_uses(store);
        batches_write_back(store);
        if (store->failure || store->checkpoint.stage == CHECKPOINT_DUE || !journal_append(store))
            journal_fold(store);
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

bool sql_fold(struct store *store, struct error *error)
{
    store->journal.overrun = store->changed = true;
    return commit(store, error);
}

static void replay(struct store *store)
{
    store->behind = false;
    store->failure = SQLITE_OK;
    journal_replay(store);
    store->behind = store->failure != SQLITE_OK;
    store->failure = SQLITE_OK;
}

void store_rollback(struct store *store)
{
    sql_drop_transaction(store);
    replay(store);
}

/* Every lane, so that none is left to report an old failure. */
static bool flush_all_lanes(struct store *store, struct error *error)
{
    struct flush flush;
    int failure = 0;
    for (size_t lane = 0; lane < FLUSH_LANES; lane++) {
        flush = flush_plan(store, lane);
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
    store->in_doubt &= !checkpoint_empty_log(store);
    replay(store);
    if (store->in_doubt)
        return error_set(error, ERROR_UNAVAILABLE,
                         "cannot flush the database: its log cannot be written anew");
    if (sql_fold(store, error))
        return flush_all_lanes(store, error);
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

/* The checkpoint also takes deleted jobs' last traces out of the log and the journal. */
bool store_shrink(struct store *store)
{
    blob_write_uses(store);
    if (free_pages(store) == 0 && !store->has_deleted)
        return false;
    store->journal.overrun = true;
    sql_write(store, "PRAGMA incremental_vacuum(64)", "");
    if (free_pages(store) == 0) {
        store->has_deleted = false;
        checkpoint_demand(store);
    }
    return !store->failure;
}

void store_meta_text(struct store *store, const char *name, struct buffer *text)
{
    sql_read_bytes(store, text, "SELECT value FROM meta WHERE name = ?", "t", name);
}

void store_set_meta_text(struct store *store, const char *name, const char *text)
{
    sql_write(store, "REPLACE INTO meta VALUES (?, ?)", "tt", name, text);
}

int64_t store_meta(struct store *store, const char *name)
{
    return sql_read(store, "SELECT value FROM meta WHERE name = ?", "t", name);
}

void store_set_meta(struct store *store, const char *name, int64_t value)
{
    sql_write(store, "REPLACE INTO meta VALUES (?, ?)", "ti", name, value);
}
