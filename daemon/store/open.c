/* Opening and closing the database. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/hash.h"
#include "daemon/store/checkpoint.h"
#include "daemon/store/extra_fields.h"
#include "daemon/store/inspect.h"
#include "daemon/store/match.h"
#include "daemon/store/old_journal.h"
#include "daemon/store/sql.h"

const char *const store_file_names[STORE_FILES] = {DATABASE, DATABASE "-wal"};

bool store_is_in_place(const struct store *store, struct error *error)
{
    for (size_t i = 0; i < STORE_FILES; i++) {
        AUTO_FREE char *path = xasprintf("%s/%s", store->folder, store_file_names[i]);
        struct stat now;
        if (stat(path, &now) < 0 || now.st_dev != store->opened[i].st_dev ||
            now.st_ino != store->opened[i].st_ino)
            return error_set(error, ERROR_UNAVAILABLE,
                             "%s was removed, moved or replaced in the state folder %s; move it "
                             "back, or restart this daemon (pid %d)",
                             store_file_names[i], store->folder, getpid());
    }
    return true;
}

/* An inode's number is soon used again, so the time of its birth counts too. */
static uint64_t identify_database(void)
{
    struct statx status = {0};
    statx(AT_FDCWD, DATABASE, 0, STATX_INO | STATX_BTIME, &status);
    const uint64_t parts[] = {status.stx_ino, (uint64_t)status.stx_btime.tv_sec,
                              status.stx_btime.tv_nsec};
    return hash_bytes(parts, sizeof(parts));
}

const char *store_identity(const struct store *store)
{
    return store->identity;
}

static bool open_for_flushers(struct store *store, struct error *error)
{
    for (size_t flusher = 0; flusher < FLUSHERS; flusher++)
        if ((store->log_fds[flusher] = open(DATABASE "-wal", O_RDWR | O_CLOEXEC)) < 0)
            return error_set(error, ERROR_UNAVAILABLE, "cannot open " DATABASE "-wal: %s",
                             strerror(errno));
    return true;
}

/* The journal's statements are of the format that wrote them, so they come before a migration.
 * Neither counts as a commit: the first of those comes once the mark has been compared. */
static bool migrate(struct store *store, int64_t version, struct error *error)
{
    if (version > 0)
        old_journal_replay(store);
    if (store->changed)
        sql_script(store, "COMMIT");
    store->changed = false;
    if (!schema_migrate(store, version))
        return sql_report(store, error);
    if (access(OLD_JOURNAL, F_OK) == 0 && checkpoint_empty_log(store))
        unlink(OLD_JOURNAL);
    store->commits = store_meta(store, META_COMMITS);
    extra_fields_register(store);
    return true;
}

static bool set_up(struct store *store, int64_t version, struct error *error)
{
    /* A copy from a backup may have come with looser modes. */
    chmod(DATABASE, 0600);
    chmod(DATABASE "-wal", 0600);
    chmod("logs", 0700);
    checkpoint_watch_log(store);
    match_register(store);
    if (version == 0)
        sql_script(store, "PRAGMA auto_vacuum = INCREMENTAL");
    sql_script(store, "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
                      "PRAGMA temp_store = MEMORY; PRAGMA secure_delete = FAST");
    /* A restored database has no log until it is next read. */
    sql_read(store, "PRAGMA user_version", "");
    return migrate(store, version, error) && open_for_flushers(store, error);
}

static bool open_database(struct store *store, struct error *error)
{
    if (!inspect_files(store->folder, error))
        return false;
    if (!sql_check(store, sql_connect(&store->db, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE)))
        return sql_report(store, error);
    int64_t version = 0;
    if (!inspect_database(store, &version, error))
        return false;
    const bool done = set_up(store, version, error);
    snprintf(store->identity, sizeof(store->identity), "%016" PRIx64, identify_database());
    for (size_t i = 0; i < STORE_FILES; i++)
        stat(store_file_names[i], &store->opened[i]);
    return inspect_reads(store, error) && done;
}

static void store_free(struct store *store)
{
    for (size_t i = 0; store->statements[i].text; i++)
        sqlite3_finalize(store->statements[i].statement);
    sqlite3_close(store->db);
    for (size_t flusher = 0; flusher < FLUSHERS; flusher++)
        close_pointee(&store->log_fds[flusher]);
    buffer_free(&store->receipts_swept);
    free(store);
}

/* Closes a store that is refused, leaving its folder as it was found. */
static void store_close_refused(struct store *store)
{
    store_free(store);
    inspect_remove_empty_log();
}

/* The last daemon may have died between a commit and its flush, so nothing counts as flushed. */
static struct store *store_new(const char *folder)
{
    struct store *store = xcalloc(1, sizeof(*store));
    store->folder = folder;
    for (size_t flusher = 0; flusher < FLUSHERS; flusher++)
        store->log_fds[flusher] = -1;
    return store;
}

struct store *store_open(const char *folder, struct error *error)
{
    sqlite3_config(SQLITE_CONFIG_MULTITHREAD);
    sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
    struct store *store = store_new(folder);
    if (open_database(store, error))
        return store;
    store_close_refused(store);
    return NULL;
}

/* The first write to a new log makes SQLite flush, which is better done before clients come. */
bool store_start(struct store *store, const char *folder, struct error *error)
{
    const bool must_commit = store_pending(store);
    sql_begin(store);
    if (store_commit(store, error))
        return true;
    if (!inspect_reads(store, error))
        return false;
    store_rollback(store);
    return !must_commit || error_prefix(error, "%s: ", folder);
}

/* Leaves the database whole in its one file, if the disk allows. */
void store_close(struct store *store)
{
    if (!store)
        return;
    if (store->damaged) {
        store_close_refused(store);
        return;
    }
    if (!store_is_in_place(store, &(struct error){0})) { /* those names may be another's by now */
        store_free(store);
        return;
    }
    store_rollback(store);
    if (checkpoint_empty_log(store))
        sqlite3_db_config(store->db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 0, NULL);
    store_free(store);
}
