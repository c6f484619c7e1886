#include "daemon/store/checkpoint.h"

#include <sys/param.h>
#include <sys/statvfs.h>

#include "daemon/store/sql.h"

#define PAGE_BYTES 4096
#define LOG_PAGES_MOST 1000

static int on_log_grown(void *context, UNUSED sqlite3 *db, UNUSED const char *name, int pages)
{
    struct store *store = context;
    struct checkpoint *checkpoint = &store->checkpoint;
    checkpoint->due = pages >= checkpoint->log_pages || checkpoint->erases;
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

void checkpoint_demand_erasure(struct store *store)
{
    store->checkpoint.erases = true;
}

bool checkpoint_is_under_way(const struct store *store)
{
    return store->checkpoint.copying || (store->checkpoint.erases && !store->checkpoint.put_off);
}

void checkpoint_put_off(struct store *store, bool put_off)
{
    store->checkpoint.put_off = put_off;
}

bool checkpoint_begin(struct store *store)
{
    struct checkpoint *checkpoint = &store->checkpoint;
    if (!checkpoint->due || checkpoint->copying || checkpoint->put_off || store->changed)
        return false;
    checkpoint->copying = true;
    checkpoint->truncates = checkpoint->erases;
    return true;
}

/* The write that starts the log over flushes its header, so one is made here. The file is used
 * again in place, since a flush costs double while it grows. */
void checkpoint_copy(const struct store *store)
{
    AUTO_FREE char *script =
        xasprintf("PRAGMA synchronous = NORMAL; PRAGMA journal_size_limit = %d;"
                  "PRAGMA wal_checkpoint(PASSIVE); %s PRAGMA application_id = %d",
                  2 * store->checkpoint.log_pages * PAGE_BYTES,
                  store->checkpoint.truncates ? "PRAGMA wal_checkpoint(TRUNCATE);" : "",
                  SCHEMA_APPLICATION_ID);
    sqlite3 *db = NULL;
    if (sql_connect(&db, SQLITE_OPEN_READWRITE) == SQLITE_OK)
        sqlite3_exec(db, script, NULL, NULL, NULL);
    sqlite3_close(db);
}

void checkpoint_end(struct store *store)
{
    struct checkpoint *checkpoint = &store->checkpoint;
    checkpoint->erases &= !checkpoint->truncates;
    checkpoint->due = checkpoint->copying = false;
}

bool checkpoint_empty_log(struct store *store)
{
    store->checkpoint.due = store->checkpoint.erases = false;
    return sqlite3_wal_checkpoint_v2(store->db, NULL, SQLITE_CHECKPOINT_TRUNCATE, NULL, NULL) ==
           SQLITE_OK;
}
