#include "daemon/engine/uploads.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/log_files.h"
#include "daemon/engine/context.h"
#include "daemon/engine/outbox.h"
#include "daemon/engine/watch.h"
#include "daemon/store/uploads.h"

#define FOLDER "uploads"
/* The folder keeps others out. These let a job of any user open its /dev/stdin. */
#define MODE_OPEN 0644
#define MODE_KEPT 0444
/* How long the client of an earlier daemon has to go on with its upload. */
#define ABANDONED_MS (3600L * 1000)

struct upload_path uploads_path(int64_t uid, const char *name)
{
    struct upload_path path;
    snprintf(path.text, sizeof(path.text), FOLDER "/%lld.%s", (long long)uid, name);
    return path;
}

static bool is_kept(const struct stat *status)
{
    return (status->st_mode & ALLPERMS) == MODE_KEPT;
}

static bool check_unclaimed(const struct upload_path *path, struct error *error)
{
    const long long job = store_upload(engine->store, path->text).job;
    return !job || error_set(error, ERROR_INVALID, "upload: job %lld has it already", job);
}

static bool write_at(const struct upload_path *path, int64_t size, int64_t offset, const char *data,
                     size_t length)
{
    if (size == 0)
        mkdir(FOLDER, 0700);
    AUTO_CLOSE int fd = open(path->text, O_WRONLY | O_CREAT | O_CLOEXEC | O_NOFOLLOW, MODE_OPEN);
    if (fd < 0 || (size == 0 && fchmod(fd, MODE_OPEN) < 0) ||
        (size > offset && ftruncate(fd, offset) < 0))
        return false;
    errno = ENOSPC;
    return pwrite(fd, data, length, offset) == (ssize_t)length;
}

bool uploads_write(const struct upload_path *path, int64_t offset, const char *data, size_t length,
                   struct error *error)
{
    struct stat status = {0};
    stat(path->text, &status);
    if (!check_unclaimed(path, error))
        return false;
    if (is_kept(&status))
        return error_set(error, ERROR_INVALID, "upload: it is kept, and can no longer change");
    if (offset > status.st_size)
        return error_set(error, ERROR_INVALID, "offset: the upload has only %lld bytes",
                         (long long)status.st_size);
    if (state_disk_spare() < (int64_t)length)
        return error_set(error, ERROR_UNAVAILABLE,
                         "the disk of the state folder has no room for more of the job's stdin");
    return write_at(path, status.st_size, offset, data, length) ||
           error_set(error, ERROR_UNAVAILABLE, "cannot store the job's stdin: %s", strerror(errno));
}

int uploads_keep(const struct upload_path *path)
{
    const char *const paths[] = {path->text, FOLDER, "."};
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        AUTO_CLOSE int fd = open(paths[i], O_RDONLY | O_CLOEXEC);
        if (fd < 0 || fsync(fd) < 0)
            return errno;
    }
    return chmod(path->text, MODE_KEPT) < 0 ? errno : 0;
}

bool uploads_check_free(const struct upload_path *path, struct error *error)
{
    if (access(path->text, F_OK) < 0)
        return error_set(error, ERROR_NOT_FOUND, "there is no upload \"%s\"",
                         strchr(path->text, '.') + 1);
    return check_unclaimed(path, error);
}

static void on_closed(uv_fs_t *request)
{
    uv_fs_req_cleanup(request);
    free(request);
}

/* Freeing a large file takes long. While it is open, that is left for the close, on a thread. */
void uploads_discard(const struct upload_path *path)
{
    if (store_upload(engine->store, path->text).job || store_has_failed(engine->store))
        return;
    const int fd = open(path->text, O_RDONLY | O_CLOEXEC | O_NOFOLLOW);
    unlink(path->text);
    if (fd >= 0)
        uv_fs_close(engine->loop, xcalloc(1, sizeof(uv_fs_t)), fd, on_closed);
}

static struct upload_path path_of(const struct job *job)
{
    return uploads_path(job->uid, job->spec.upload.data);
}

void uploads_claim(const struct job *job)
{
    if (!job->spec.upload.length)
        return;
    const struct upload_path path = path_of(job);
    struct stat status = {0};
    stat(path.text, &status);
    store_upload_add(
        engine->store, path.text,
        (struct upload_row){job->id, status.st_size, is_kept(&status) ? 0 : engine->boot});
}

bool uploads_check_intact(const struct job *job, struct error *error)
{
    if (!job->spec.upload.length)
        return true;
    const struct upload_path path = path_of(job);
    const struct upload_row row = store_upload(engine->store, path.text);
    struct stat status;
    if (row.job != job->id || (row.boot && row.boot != engine->boot))
        return error_set(error, ERROR_REJECTED,
                         "its stdin was a block of a pipe, which is not kept %s; run `map` again "
                         "with --resume",
                         row.job == job->id ? "through a reboot" : "once the job has ended");
    return (stat(path.text, &status) == 0 && status.st_size == row.size) ||
           error_set(error, ERROR_REJECTED,
                     "its stdin, %s in the state folder, is missing or has changed", path.text);
}

bool uploads_copy(const struct job *job, const char *name, struct error *error)
{
    return uploads_check_intact(job, error) &&
           (link(path_of(job).text, uploads_path(job->uid, name).text) == 0 ||
            error_set(error, ERROR_UNAVAILABLE, "cannot copy the job's stdin: %s",
                      strerror(errno)));
}

struct removal {
    struct effect effect;
    struct upload_path path;
    SLIST_ENTRY(removal) link;
};

static SLIST_HEAD(, removal) waiting;
static bool put_off;

void uploads_put_off_removal(bool waits)
{
    put_off = waits;
    for (struct removal *removal; !put_off && (removal = SLIST_FIRST(&waiting)); free(removal)) {
        SLIST_REMOVE_HEAD(&waiting, link);
        uploads_discard(&removal->path);
    }
}

static void on_committed(struct effect *effect, const struct error *failure)
{
    struct removal *removal = CONTAINER_OF(effect, struct removal, effect);
    if (failure) {
        free(removal);
        return;
    }
    SLIST_INSERT_HEAD(&waiting, removal, link);
    uploads_put_off_removal(put_off);
}

void uploads_release(const struct job *job)
{
    if (!job->spec.upload.length || store_upload(engine->store, path_of(job).text).job != job->id)
        return;
    struct removal *removal = xcalloc(1, sizeof(*removal));
    *removal = (struct removal){{.fire = on_committed, .durable = true}, .path = path_of(job)};
    store_upload_remove(engine->store, removal->path.text);
    outbox_add(&removal->effect);
}

static void on_job_changed(UNUSED struct watch *watch, const struct job *job,
                           UNUSED enum job_state from)
{
    if (job->spec.upload.length && state_is_final(job_state(job)) &&
        store_upload(engine->store, path_of(job).text).boot)
        uploads_release(job);
}

/* A file that was written since the start belongs to a connection, which removes it. */
static void remove_abandoned(uv_timer_t *timer)
{
    DIR *folder = opendir(FOLDER);
    bool again = false;
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        struct upload_path path;
        struct stat status;
        snprintf(path.text, sizeof(path.text), FOLDER "/%s", entry->d_name);
        if (stat(path.text, &status) < 0 || !S_ISREG(status.st_mode) ||
            status.st_mtime * 1000 > engine->started_at ||
            store_upload(engine->store, path.text).job)
            continue;
        if (clock_wall_ms() - status.st_mtime * 1000 >= ABANDONED_MS)
            uploads_discard(&path);
        else
            again = true;
    }
    if (folder)
        closedir(folder);
    if (again)
        timer_start(timer, remove_abandoned, ABANDONED_MS);
}

void uploads_resume(void)
{
    static struct watch ends = {.changed = on_job_changed};
    static uv_timer_t timer;
    watch_add(&ends);
    remove_abandoned(&timer);
}
