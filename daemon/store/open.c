/* Opening and closing the database. One that is not sound is refused before anything is written. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "daemon/store/sql.h"

/* Checking every page of a larger database would hold up a restart; its damage shows when read. */
#define CHECKED_PAGES 16384

static bool refuse_damaged(const char *folder, const char *cause, struct error *error)
{
    return error_set(error, ERROR_UNAVAILABLE,
                     "%s/" DATABASE " is damaged (%s), and was left as it is. Restore it from a "
                     "backup, salvage it with `sqlite3 .recover`, or move the folder aside to "
                     "start afresh",
                     folder, cause);
}

static bool pages_are_sound(struct store *store)
{
    return sql_pragma(store, "PRAGMA page_count") > CHECKED_PAGES ||
           sql_pragma(store, "SELECT quick_check = 'ok' FROM pragma_quick_check(1)");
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
    *version = sql_pragma(store, "PRAGMA user_version");
    const bool ours = sql_pragma(store, "PRAGMA application_id") == SCHEMA_APPLICATION_ID;
    const bool empty = sql_pragma(store, "SELECT count(*) FROM sqlite_schema") == 0;
    if (ours && *version > schema_version())
        return error_set(error, ERROR_UNAVAILABLE,
                         "%s/" DATABASE " has format %lld, but this poold reads up to %lld. It was "
                         "left as it is: run a newer poold, or give this one another --state-dir",
                         folder, (long long)*version, (long long)schema_version());
    const bool sound = pages_are_sound(store);
    if (store->failure == SQLITE_CORRUPT || store->failure == SQLITE_NOTADB)
        return refuse_damaged(folder, store->cause, error);
    if (store->failure)
        return sql_report(store, error);
    if (!sound)
        return refuse_damaged(folder, "it fails SQLite's quick_check", error);
    if (empty ? *version != 0 : !ours || *version < 1)
        return refuse_damaged(folder, "it is not poold's", error);
    if (empty && has_old_logs())
        return refuse_damaged(folder, "it is empty, yet there are logs beside it", error);
    return true;
}

static bool open_lanes(struct store *store, struct error *error)
{
    static const char *const names[] = {
        [FLUSHED_LOG] = DATABASE "-wal", [FLUSHED_JOURNAL] = JOURNAL_FILE};
    for (enum flushed_file file = 0; file < FLUSHED_FILES; file++)
        for (size_t lane = 0; lane < FLUSH_LANES; lane++)
            if ((store->files[file].fds[lane] = open(names[file], O_RDWR | O_CLOEXEC)) < 0)
                return error_set(error, ERROR_UNAVAILABLE, "cannot open %s: %s", names[file],
                                 strerror(errno));
    return true;
}

/* The journal's statements are of the format that wrote them, so they come before a migration. */
static bool catch_up(struct store *store, int64_t version, struct error *error)
{
    if (version > 0)
        journal_replay(store);
    if (version > 0 && version < schema_version() && !sql_fold(store, error))
        return false;
    if (!schema_migrate(store, version))
        return sql_report(store, error);
    /* The first write to a new log makes SQLite flush, which is better done before clients come.
     * A daemon that cannot write still serves reads. */
    if (!sql_fold(store, &(struct error){0}))
        store_rollback(store);
    return true;
}

static bool set_up(struct store *store, int64_t version, struct error *error)
{
    /* A copy from a backup may have come with looser modes. */
    chmod(DATABASE, 0600);
    chmod(DATABASE "-wal", 0600);
    chmod("logs", 0700);
    checkpoint_watch_log(store);
    if (version == 0)
        sql_script(store, "PRAGMA auto_vacuum = INCREMENTAL");
    sql_script(store, "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
                      "PRAGMA temp_store = MEMORY; PRAGMA secure_delete = FAST");
    /* A restored database has no log until it is next read. */
    sql_pragma(store, "PRAGMA user_version");
    return journal_open(&store->journal, error) && catch_up(store, version, error) &&
           open_lanes(store, error);
}

static bool attach(struct store *store, const char *folder, struct error *error)
{
    /* SQLite would delete the log, which may be all that is left of the jobs. */
    if (!has_bytes(DATABASE) && (has_bytes(DATABASE "-wal") || has_old_logs()))
        return refuse_damaged(folder, "it is missing or empty, yet there are logs beside it",
                              error);
    if (!sql_check(store, sql_connect(&store->db, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE)))
        return sql_report(store, error);
    int64_t version = 0;
    return inspect(store, folder, &version, error) && set_up(store, version, error);
}

static void store_free(struct store *store)
{
    for (size_t i = 0; store->statements[i].text; i++)
        sqlite3_finalize(store->statements[i].statement);
    sqlite3_close(store->db);
    for (enum flushed_file file = 0; file < FLUSHED_FILES; file++)
        for (size_t lane = 0; lane < FLUSH_LANES; lane++)
            close_pointee(&store->files[file].fds[lane]);
    journal_close(&store->journal);
    buffer_free(&store->receipts_swept);
    free(store);
}

/* The last daemon may have died between a commit and its flush, so nothing counts as flushed. */
static struct store *store_new(void)
{
    struct store *store = xcalloc(1, sizeof(*store));
    store->commits = 1;
    store->journal = (struct journal){.fd = -1, .kept_until = 1, .overrun = true};
    for (enum flushed_file file = 0; file < FLUSHED_FILES; file++) {
        store->files[file].written_in = 1;
        for (size_t lane = 0; lane < FLUSH_LANES; lane++)
            store->files[file].fds[lane] = -1;
    }
    return store;
}

struct store *store_open(const char *folder, struct error *error)
{
    sqlite3_config(SQLITE_CONFIG_MULTITHREAD);
    sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
    struct store *store = store_new();
    if (attach(store, folder, error))
        return store;
    store_free(store);
    /* Reading made it. */
    if (!has_bytes(DATABASE "-wal"))
        unlink(DATABASE "-wal");
    return NULL;
}

/* Leaves the database whole in its one file, if the disk allows. */
void store_close(struct store *store)
{
    if (!store)
        return;
    if (sql_fold(store, &(struct error){0}) && checkpoint_empty_log(store)) {
        journal_wipe(&store->journal);
        sqlite3_db_config(store->db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 0, NULL);
    }
    store_free(store);
}
