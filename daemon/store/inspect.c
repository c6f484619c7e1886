#include "daemon/store/inspect.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "daemon/store/extra_fields.h"
#include "daemon/store/mark.h"
#include "daemon/store/old_journal.h"
#include "daemon/store/sql.h"

/* Checking every page of a larger database would hold up a restart; its damage shows when read. */
#define CHECKED_PAGES 16384
#define USE_NEWER "It was left as it is: run a newer poold, or give this one another --state-dir"

/* Restoring the database alone would have SQLite apply this folder's log to it. */
static bool refuse_damaged(const char *folder, const char *cause, struct error *error)
{
    return error_set(error, ERROR_UNAVAILABLE,
                     "%s/" DATABASE " is damaged (%s), and was left as it is. Move the folder "
                     "aside; then restore the whole folder from a backup, salvage the database "
                     "with `sqlite3 .recover`, or start afresh",
                     folder, cause);
}

static bool has_bytes(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && status.st_size > 0;
}

/* Starting afresh would give old jobs' ids, and their output, to new ones. */
static bool has_had_jobs(void)
{
    struct mark mark;
    return (rmdir("logs") < 0 && errno == ENOTEMPTY) ||
           (mark_read(&mark) && mark.committed.last_job > 0);
}

/* SQLite would delete the log, which may be all that is left of the jobs. */
bool inspect_files(const char *folder, struct error *error)
{
    if (!has_bytes(DATABASE) && access(UNFINISHED_DATABASE, F_OK) == 0)
        return error_set(error, ERROR_UNAVAILABLE, "%s is a backup that was not finished", folder);
    return has_bytes(DATABASE) || !(has_bytes(DATABASE "-wal") || has_had_jobs()) ||
           refuse_damaged(folder, "it is missing or empty, yet the folder has had jobs", error);
}

bool inspect_reads(const struct store *store, struct error *error)
{
    return !store->damaged || refuse_damaged(store->folder, store->cause, error);
}

static bool pages_are_sound(struct store *store)
{
    if (sql_read(store, "PRAGMA page_count", "") > CHECKED_PAGES)
        return true;
    sqlite3_stmt *row = sql_prepare(store, "PRAGMA quick_check(1)", "");
    const bool sound = sql_step(store, row) && strcmp(sql_text(row, 0), "ok") == 0;
    sqlite3_reset(row);
    return sound;
}

static bool inspect_journal(struct store *store, struct error *error)
{
    if (!old_journal_is_missing(store))
        return true;
    return error_set(error, ERROR_UNAVAILABLE,
                     "%s/" OLD_JOURNAL " is missing. It held the latest changes, so the database "
                     "was left as it is. Put it back, or make an empty file of that name to start "
                     "without them: jobs may then be missing, or run a second time",
                     store->folder);
}

static bool inspect_fields(struct store *store, struct error *error)
{
    AUTO_BUFFER struct buffer name = {0};
    return !extra_fields_find_unknown(store, &name) ||
           error_set(error, ERROR_UNAVAILABLE,
                     "%s/" DATABASE
                     " has the job field \"%.80s\", which this poold lacks. " USE_NEWER,
                     store->folder, name.data);
}

bool inspect_database(struct store *store, int64_t *version, struct error *error)
{
    *version = sql_read(store, "PRAGMA user_version", "");
    const bool ours = sql_read(store, "PRAGMA application_id", "") == SCHEMA_APPLICATION_ID;
    const bool empty = sql_read(store, "SELECT count(*) FROM sqlite_schema", "") == 0;
    if (ours && *version > schema_version())
        return error_set(error, ERROR_UNAVAILABLE,
                         "%s/" DATABASE
                         " has format %lld, but this poold reads up to %lld. " USE_NEWER,
                         store->folder, (long long)*version, (long long)schema_version());
    const bool sound = pages_are_sound(store);
    if (store->failure)
        return inspect_reads(store, error) && sql_report(store, error);
    if (!sound)
        return refuse_damaged(store->folder, "it fails SQLite's quick_check", error);
    if (empty ? *version != 0 : !ours || *version < 1)
        return refuse_damaged(store->folder, "it is not poold's", error);
    if (empty && has_had_jobs())
        return refuse_damaged(store->folder, "it is empty, yet the folder has had jobs", error);
    return empty || (inspect_fields(store, error) && inspect_journal(store, error));
}

void inspect_remove_empty_log(void)
{
    if (!has_bytes(DATABASE "-wal"))
        unlink(DATABASE "-wal");
}
