#include "daemon/store/checkpoint.h"

#include <sys/param.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "daemon/store/sql.h"

#define PAGE_BYTES 4096
#define LOG_PAGES_MOST 1000

static int on_log_grown(void *context, UNUSED sqlite3 *db, UNUSED const char *name, int pages)
{
    struct store *store = context;
    if (pages >= store->checkpoint.log_pages)
        checkpoint_demand(store);
    return SQLITE_OK;
}

/* Emptying the log can take as much space again, which must fit in what a low disk keeps free. */
void checkpoint_watch_log(struct store *store)
{
    struct statvfs disk;
    store->checkpoint.log_pages = LOG_PAGES_MOST;
    if (statvfs(".", &disk) == 0 && disk.f_blocks > 0)
        store->checkpoint.log_pages =
            (int)MIN(1 + disk.f_blocks * disk.f_frsize / 64 / PAGE_BYTES, LOG_PAGES_MOST);
    sqlite3_wal_hook(store->db, on_log_grown, store);
}

void checkpoint_demand(struct store *store)
{
    if (store->checkpoint.stage == CHECKPOINT_NONE)
        store->checkpoint.stage = CHECKPOINT_DUE;
}

static bool truncation_is_unflushed(const struct store *store)
{
    return store->flushed < store->checkpoint.truncated_in;
}

bool checkpoint_is_under_way(const struct store *store)
{
    return store->checkpoint.stage != CHECKPOINT_NONE || truncation_is_unflushed(store);
}

bool checkpoint_begin(struct store *store)
{
    if (store->checkpoint.stage != CHECKPOINT_DUE || truncation_is_unflushed(store) ||
        !journal_is_free(&store->journal, store->flushed))
        return false;
    journal_wipe(&store->journal);
    store->checkpoint.stage = CHECKPOINT_COPYING;
    return true;
}

void checkpoint_copy(void)
{
    sqlite3 *db = NULL;
    if (sql_connect(&db, SQLITE_OPEN_READWRITE) == SQLITE_OK)
        sqlite3_exec(db, "PRAGMA wal_checkpoint(PASSIVE)", NULL, NULL, NULL);
    sqlite3_close(db);
}

bool checkpoint_empty_log(struct store *store)
{
    store->checkpoint.stage = CHECKPOINT_NONE;
    return sqlite3_wal_checkpoint_v2(store->db, NULL, SQLITE_CHECKPOINT_TRUNCATE, NULL, NULL) ==
           SQLITE_OK;
}

/* SQLite would flush the truncation itself, on the loop, within its next write. So its flushes are
 * turned off until its next commit; after a replay it writes nothing before that. It truncates the
 * log only outside a transaction, hence the rollback and the replay. */
void checkpoint_cut(struct store *store)
{
    sql_drop_transaction(store);
    if (checkpoint_empty_log(store)) {
        store->checkpoint.truncated_in = store->files[FLUSHED_LOG].written_in = ++store->commits;
        store->checkpoint.sync_is_off = true;
        sql_script(store, "PRAGMA synchronous = OFF");
    }
    replay_journal(store);
}

void checkpoint_before_write(struct store *store)
{
    if (truncation_is_unflushed(store) &&
        fdatasync(store->files[FLUSHED_LOG].fds[FLUSHER_LOOP]) < 0) {
        store->flush_failed = true;
        sql_check(store, SQLITE_IOERR);
    }
}

void checkpoint_after_write(struct store *store)
{
    if (store->checkpoint.sync_is_off && sql_script(store, "PRAGMA synchronous = NORMAL"))
        store->checkpoint.sync_is_off = false;
}
