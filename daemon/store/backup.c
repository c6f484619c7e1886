#include "daemon/store/backup.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/log_files.h"
#include "common/paths.h"
#include "common/text.h"
#include "daemon/store/mark.h"
#include "daemon/store/sql.h"

/* So much is flushed at a time, or the daemon's own flushes would wait behind it all. */
#define STEP_BYTES (4 << 20)
#define PAGE_BYTES 4096

struct copying {
    struct backup *backup;
    int folder;
    sqlite3 *from, *to;
    struct error *error;
};

static bool fail(const struct copying *copying, const char *cause)
{
    return error_set(copying->error, ERROR_UNAVAILABLE, "cannot back up to %s: %s",
                     copying->backup->folder, cause);
}

static bool check_system(const struct copying *copying, bool done)
{
    return (done && !copying->backup->cancelled) ||
           fail(copying, strerror(done ? ECANCELED : errno));
}

static bool run(const struct copying *copying, sqlite3 *db, const char *script)
{
    return sqlite3_exec(db, script, NULL, NULL, NULL) == SQLITE_OK ||
           fail(copying, sqlite3_errmsg(db));
}

static int create(const struct copying *copying, const char *path)
{
    AUTO_FREE char *copy = xstrdup(path);
    for (char *slash = copy; (slash = strchr(slash, '/')); *slash++ = '/') {
        *slash = '\0';
        mkdirat(copying->folder, copy, 0700);
    }
    return openat(copying->folder, path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
}

/* As far as it reaches now. Most jobs have no file for one stream or the other. */
static bool copy_file(const struct copying *copying, const char *path)
{
    AUTO_CLOSE int from = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW);
    struct stat status;
    if (from < 0 || fstat(from, &status) < 0)
        return check_system(copying, errno == ENOENT);
    AUTO_CLOSE int to = create(copying, path);
    if (!check_system(copying, to >= 0 && fchmod(to, status.st_mode & ALLPERMS) == 0))
        return false;
    ssize_t sent = 1;
    for (off_t left = status.st_size; left > 0 && sent > 0; left -= sent) {
        sent = sendfile(to, from, NULL, left < STEP_BYTES ? (size_t)left : STEP_BYTES);
        const int64_t before = copying->backup->bytes;
        copying->backup->bytes += sent;
        const bool flushes = before / STEP_BYTES != copying->backup->bytes / STEP_BYTES;
        if (!check_system(copying, sent >= 0 && (!flushes || fdatasync(to) == 0)))
            return false;
    }
    return true;
}

static bool copy_upload(const struct copying *copying, sqlite3_stmt *row)
{
    return copy_file(copying, sql_text(row, 0));
}

static bool copy_logs(const struct copying *copying, sqlite3_stmt *row)
{
    struct log_name name = {sqlite3_column_int64(row, 0), sqlite3_column_int64(row, 1), 0};
    for (; name.stream < STREAM_COUNT; name.stream++)
        if (!copy_file(copying, log_file_path(name).text))
            return false;
    return true;
}

/* The mark makes the copy's first daemon expect this very commit. */
static bool write_mark(const struct copying *copying, sqlite3_stmt *row)
{
    const struct mark_level level = {sqlite3_column_int64(row, 0), sqlite3_column_int64(row, 1)};
    AUTO_CLOSE int fd = create(copying, MARK_FILE);
    if (fd >= 0)
        mark_write(fd, &(struct mark){level, level, 0});
    copying->backup->jobs = sqlite3_column_int64(row, 2);
    return check_system(copying, fd >= 0);
}

static bool for_each_row(const struct copying *copying, sqlite3 *db, const char *query,
                         bool (*visit)(const struct copying *copying, sqlite3_stmt *row))
{
    sqlite3_stmt *row = NULL;
    int code = sqlite3_prepare_v2(db, query, -1, &row, NULL);
    bool good = true;
    while (good && row && (code = sqlite3_step(row)) == SQLITE_ROW)
        good = visit(copying, row);
    sqlite3_finalize(row);
    return good && (code == SQLITE_DONE || fail(copying, sqlite3_errstr(code)));
}

static bool copy_database(struct copying *copying, int fd)
{
    AUTO_FREE char *path = xasprintf("%s/" UNFINISHED_DATABASE, copying->backup->folder);
    sqlite3_open_v2(path, &copying->to, SQLITE_OPEN_READWRITE, "unix-excl");
    if (!run(copying, copying->to, "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF"))
        return false;
    sqlite3_backup *pages = sqlite3_backup_init(copying->to, "main", copying->from, "main");
    int code = pages ? SQLITE_OK : sqlite3_errcode(copying->to);
    bool good = true;
    while (good && code == SQLITE_OK) {
        code = sqlite3_backup_step(pages, STEP_BYTES / PAGE_BYTES);
        good = check_system(copying, fdatasync(fd) == 0);
    }
    sqlite3_backup_finish(pages);
    copying->backup->bytes += lseek(fd, 0, SEEK_END);
    return good && (code == SQLITE_DONE || fail(copying, sqlite3_errstr(code)));
}

static bool copy_snapshot(struct copying *copying, int database)
{
    sql_connect(&copying->from, SQLITE_OPEN_READWRITE);
    const bool good =
        run(copying, copying->from, "BEGIN") &&
        for_each_row(copying, copying->from,
                     "SELECT (SELECT value FROM meta WHERE name = '" META_COMMITS "'),"
                     " (SELECT max(id) FROM jobs), (SELECT count(*) FROM jobs)",
                     write_mark) &&
        for_each_row(copying, copying->from, "SELECT path FROM uploads", copy_upload) &&
        copy_database(copying, database);
    sqlite3_close(copying->from);
    return good;
}

/* Only the output of attempts that the copy knows of: a later job's id will be another's there. */
static bool fill_folder(struct copying *copying)
{
    AUTO_FREE char *note =
        xasprintf("REPLACE INTO meta VALUES ('" META_BACKUP "', %lld)", (long long)clock_wall_ms());
    AUTO_CLOSE int database = create(copying, UNFINISHED_DATABASE);
    const bool good = check_system(copying, database >= 0) && copy_snapshot(copying, database) &&
                      run(copying, copying->to, note) &&
                      for_each_row(copying, copying->to,
                                   "SELECT id, attempt FROM jobs WHERE started_at AND (state != 3"
                                   " OR out_kept + err_kept > ifnull(length(output), 0))"
                                   " UNION ALL SELECT job, attempt FROM attempts",
                                   copy_logs);
    sqlite3_close(copying->to);
    return good && check_system(copying, syncfs(copying->folder) == 0) &&
           check_system(copying, renameat(copying->folder, UNFINISHED_DATABASE, copying->folder,
                                          DATABASE) == 0 &&
                                     fsync(copying->folder) == 0);
}

static int stop_at_entry(UNUSED const char *path, UNUSED const struct stat *status, UNUSED int kind,
                         struct FTW *place)
{
    return place->level > 0;
}

static int remove_entry(const char *path, UNUSED const struct stat *status, UNUSED int kind,
                        struct FTW *place)
{
    return place->level > 0 ? remove(path) : 0;
}

static bool check_folder(const struct copying *copying, const char *inside)
{
    const char *name = copying->backup->folder;
    struct stat status;
    if (!check_system(copying, fstat(copying->folder, &status) == 0))
        return false;
    if (nftw(inside, stop_at_entry, 4, FTW_PHYS) != 0)
        return error_set(copying->error, ERROR_INVALID, "%s is not empty; name a new folder", name);
    AUTO_FREE char *real = realpath(inside, NULL), *state = realpath(".", NULL);
    if (real && state && text_starts_with(real, state) && real[strlen(state)] == '/') {
        rmdir(real);
        return error_set(copying->error, ERROR_INVALID, "%s is in the state folder; name another",
                         name);
    }
    if (status.st_uid != geteuid())
        return error_set(copying->error, ERROR_INVALID,
                         "%s belongs to another user, and a backup has everyone's secrets", name);
    return check_system(copying, fchmod(copying->folder, 0700) == 0);
}

bool backup_write(struct backup *backup, struct error *error)
{
    const int unmade = paths_make_folder(backup->folder, 0700);
    AUTO_CLOSE int folder = open(backup->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct copying copying = {backup, folder, .error = error};
    if (folder < 0)
        return fail(&copying, strerror(unmade ? -unmade : errno));
    /* By the descriptor, so that nothing else is removed if the path comes to lead elsewhere. */
    AUTO_FREE char *inside = xasprintf("/proc/self/fd/%d/.", folder);
    if (!check_folder(&copying, inside))
        return false;
    if (fill_folder(&copying))
        return true;
    nftw(inside, remove_entry, 4, FTW_PHYS | FTW_DEPTH | FTW_MOUNT);
    return false;
}
