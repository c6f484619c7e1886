/* Opening the database, and its transactions.
 *
 * SQLite runs in WAL mode with synchronous=NORMAL: a commit is written but not flushed. The engine
 * flushes the log itself, off the loop, which is all that synchronous=FULL would add. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "common/fault.h"
#include "daemon/store/sql.h"

#define DATABASE "poold.db"
/* Checking every page of a larger database would hold up a restart; its damage shows when read. */
#define CHECKED_PAGES 16384
#define PAGE_BYTES 4096
#define LOG_PAGES_MOST 1000

static bool report(const struct store *store, struct error *error)
{
    return error_set(error, ERROR_UNAVAILABLE, "cannot use the database: %s", store->cause);
}

static bool refuse_damaged(const char *folder, const char *cause, struct error *error)
{
    return error_set(error, ERROR_UNAVAILABLE,
                     "%s/" DATABASE " is damaged (%s), and was left as it is. Restore it from a "
                     "backup, salvage it with `sqlite3 .recover`, or move the folder aside to "
                     "start afresh",
                     folder, cause);
}

static int64_t pragma(struct store *store, const char *text)
{
    return sql_number(store, sql_prepare(store, text, ""));
}

static bool pages_are_sound(struct store *store)
{
    return pragma(store, "PRAGMA page_count") > CHECKED_PAGES ||
           pragma(store, "SELECT quick_check = 'ok' FROM pragma_quick_check(1)");
}

static bool has_bytes(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && status.st_size > 0;
}

/* Starting afresh would give old jobs' ids, and their output, to new ones. */
static bool has_old_logs(void)
{
    return rmdir("logs") < 0 && errno == ENOTEMPTY;
}

/* Only reads. */
static bool inspect(struct store *store, const char *folder, int64_t *version, struct error *error)
{
    sql_script(store, "PRAGMA locking_mode = EXCLUSIVE");
    *version = pragma(store, "PRAGMA user_version");
    const bool ours = pragma(store, "PRAGMA application_id") == SCHEMA_APPLICATION_ID;
    const bool empty = pragma(store, "SELECT count(*) FROM sqlite_schema") == 0;
    if (ours && *version > schema_version())
        return error_set(error, ERROR_UNAVAILABLE,
                         "%s/" DATABASE " has format %lld, but this poold reads up to %lld. It was "
                         "left as it is: run a newer poold, or give this one another --state-dir",
                         folder, (long long)*version, (long long)schema_version());
    const bool sound = pages_are_sound(store);
    if (store->failure == SQLITE_CORRUPT || store->failure == SQLITE_NOTADB)
        return refuse_damaged(folder, store->cause, error);
    if (store->failure)
        return report(store, error);
    if (!sound)
        return refuse_damaged(folder, "it fails SQLite's quick_check", error);
    if (empty ? *version != 0 : !ours || *version < 1)
        return refuse_damaged(folder, "it is not poold's", error);
    if (empty && has_old_logs())
        return refuse_damaged(folder, "it is empty, yet there are logs beside it", error);
    return true;
}

/* Emptying the log can take as much space again, which must fit in what a low disk keeps free. */
static void bound_log(struct store *store)
{
    struct statvfs disk;
    if (statvfs(".", &disk) == 0 && disk.f_blocks > 0)
        sqlite3_wal_autocheckpoint(
            store->db,
            (int)MIN(1 + disk.f_blocks * disk.f_frsize / 64 / PAGE_BYTES, LOG_PAGES_MOST));
}

static bool set_up(struct store *store, int64_t version, struct error *error)
{
    /* A copy from a backup may have come with looser modes. */
    chmod(DATABASE, 0600);
    chmod(DATABASE "-wal", 0600);
    chmod("logs", 0700);
    bound_log(store);
    if (version == 0)
        sql_script(store, "PRAGMA auto_vacuum = INCREMENTAL");
    sql_script(store, "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
                      "PRAGMA journal_size_limit = 8388608; PRAGMA temp_store = MEMORY;"
                      "PRAGMA secure_delete = FAST");
    /* A restored database has no log until it is next read. */
    pragma(store, "PRAGMA user_version");
    if (!journal_open(&store->journal, error))
        return false;
    /* Its statements are of the format that wrote them. */
    if (version > 0)
        journal_replay(store);
    if (version < schema_version() && !store_commit(store, COMMIT_PLAIN, error))
        return false;
    if (!schema_migrate(store, version))
        return report(store, error);
    for (size_t lane = 0; lane < STORE_FLUSH_LANES; lane++)
        if ((store->wal_fds[lane] = open(DATABASE "-wal", O_RDWR | O_CLOEXEC)) < 0)
            return error_set(error, ERROR_UNAVAILABLE, "cannot open " DATABASE "-wal: %s",
                             strerror(errno));
    return true;
}

static bool attach(struct store *store, const char *folder, struct error *error)
{
    /* SQLite would delete the log, which may be all that is left of the jobs. */
    if (!has_bytes(DATABASE) && (has_bytes(DATABASE "-wal") || has_old_logs()))
        return refuse_damaged(folder, "it is missing or empty, yet there are logs beside it",
                              error);
    const int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE;
    if (!sql_check(store, sqlite3_open_v2(DATABASE, &store->db, flags, NULL)))
        return report(store, error);
    int64_t version = 0;
    sqlite3_db_config(store->db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    if (!inspect(store, folder, &version, error) || !set_up(store, version, error))
        return false;
    sqlite3_db_config(store->db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 0, NULL);
    return true;
}

struct store *store_open(const char *folder, struct error *error)
{
    sqlite3_config(SQLITE_CONFIG_SINGLETHREAD);
    sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
    struct store *store = xcalloc(1, sizeof(*store));
    store->journal = (struct journal){.fd = -1, .overrun = true};
    for (size_t lane = 0; lane < STORE_FLUSH_LANES; lane++)
        store->wal_fds[lane] = -1;
    if (attach(store, folder, error))
        return store;
    store_close(store);
    /* Reading made it. */
    if (!has_bytes(DATABASE "-wal"))
        unlink(DATABASE "-wal");
    return NULL;
}

void store_close(struct store *store)
{
    if (!store)
        return;
    for (size_t i = 0; store->statements[i].text; i++)
        sqlite3_finalize(store->statements[i].statement);
    sqlite3_close(store->db);
    for (size_t lane = 0; lane < STORE_FLUSH_LANES; lane++)
        close_pointee(&store->wal_fds[lane]);
    journal_close(&store->journal);
    buffer_free(&store->receipts_swept);
    free(store);
}

bool store_pending(const struct store *store)
{
    return store->changed || store->failure;
}

bool store_has_light_commits(const struct store *store)
{
    return store->journal.length > 0;
}

static void empty_log(struct store *store)
{
    sqlite3_wal_checkpoint_v2(store->db, NULL, SQLITE_CHECKPOINT_TRUNCATE, NULL, NULL);
    store->shrunk = false;
}

bool store_commit(struct store *store, enum commit_kind kind, struct error *error)
{
    if (store->changed || (kind != COMMIT_LIGHT && store_has_light_commits(store))) {
        blob_write_uses(store);
        batches_write_back(store);
        if (fault_point("store-commit"))
            return error_set(error, ERROR_UNAVAILABLE, "cannot use the database: injected fault");
        if (kind != COMMIT_LIGHT || store->failure || !journal_append(&store->journal))
            journal_fold(store, kind != COMMIT_PLAIN);
    }
    if (store->failure)
        return report(store, error);
    store->changed = false;
    if (store->shrunk)
        empty_log(store);
    return true;
}

static void roll_back(struct store *store, bool emptying_log)
{
    sqlite3_exec(store->db, "ROLLBACK", NULL, NULL, NULL);
    memset(store->blob_uses, 0, sizeof(store->blob_uses));
    memset(store->batches, 0, sizeof(store->batches));
    store->behind = store->shrunk = false;
    store->failure = SQLITE_OK;
    if (emptying_log)
        empty_log(store);
    journal_replay(store);
    store->behind = store->failure != SQLITE_OK;
    store->failure = SQLITE_OK;
}

void store_rollback(struct store *store)
{
    roll_back(store, false);
}

int store_flush_fd(const struct store *store, size_t lane)
{
    return store->wal_fds[lane];
}

bool store_probe(struct store *store, struct error *error)
{
    /* Emptying the log frees space, and after a failed flush it writes the log's pages anew. */
    roll_back(store, true);
    store_set_meta(store, "probes", store_meta(store, "probes") + 1);
    if (!store_commit(store, COMMIT_PLAIN, error)) {
        store_rollback(store);
        return false;
    }
    for (size_t lane = 0; lane < STORE_FLUSH_LANES; lane++)
        if (fdatasync(store->wal_fds[lane]) < 0)
            return error_set(error, ERROR_UNAVAILABLE, "cannot flush the database: %s",
                             strerror(errno));
    return true;
}

static int64_t free_pages(struct store *store)
{
    return pragma(store, "PRAGMA freelist_count");
}

bool store_is_sparse(struct store *store)
{
    return free_pages(store) > pragma(store, "PRAGMA page_count") / 4;
}

bool store_shrink(struct store *store)
{
    if (free_pages(store) == 0)
        return false;
    store->journal.overrun = true;
    sql_change(store, sql_prepare(store, "PRAGMA incremental_vacuum(64)", ""));
    store->shrunk = free_pages(store) == 0;
    return !store->shrunk;
}

int64_t store_meta(struct store *store, const char *name)
{
    return sql_number(store,
                      sql_prepare(store, "SELECT value FROM meta WHERE name = ?", "t", name));
}

void store_set_meta(struct store *store, const char *name, int64_t value)
{
    sql_change(store, sql_prepare(store, "REPLACE INTO meta VALUES (?, ?)", "ti", name, value));
}
