#include "daemon/backend/slurm/intent.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "daemon/backend/slurm/script.h"

#define INTENT_VERSION 1
#define INTENT_BYTES_MAX (1 << 20)
#define REMOVALS_AT_ONCE 16
#define REMOVAL_RETRY_MS 10000

/* A discarded intent is renamed to its token, which frees the serial and survives a crash. These
 * are the tokens, as words, whose folders are still to be removed from the spool. */
static struct buffer removals_due, removals_failed;
static struct removal {
    struct intent_path path;
    struct script *script; /* NULL while this entry is free */
} removals[REMOVALS_AT_ONCE];
static uv_timer_t retry_timer;

static struct intent_path path_of(const char *name)
{
    struct intent_path path;

    snprintf(path.text, sizeof path.text, INTENT_FOLDER "/%s", name);
    return path;
}

struct intent_path intent_path(int64_t serial)
{
    AUTO_FREE char *name = xasprintf("%" PRId64, serial);

    return path_of(name);
}

static int store(const struct intent *intent, int flags)
{
    AUTO_BUFFER struct buffer bytes = {0};
    AUTO_CLOSE int fd = open(intent->path.text, O_WRONLY | O_CLOEXEC | flags, 0600);

    if (fd < 0)
        return -errno;
    buffer_append(&bytes, &intent->header, sizeof intent->header);
    buffer_append(&bytes, intent->folder.data, intent->folder.length);
    buffer_append(&bytes, intent->run_as.data, intent->run_as.length);
    buffer_append_word(&bytes, ""); /* shows that the file is whole */
    errno = ENOSPC;
    return write(fd, bytes.data, bytes.length) == (ssize_t)bytes.length ? 0 : -errno;
}

int intent_create(int64_t serial, struct intent *intent)
{
    intent->path = intent_path(serial);
    intent->header.version = INTENT_VERSION;
    if (mkdir(INTENT_FOLDER, 0700) < 0 && errno != EEXIST)
        return -errno;
    return store(intent, O_CREAT | O_TRUNC);
}

int intent_update(const struct intent *intent)
{
    return store(intent, 0);
}

int intent_load(struct intent_path path, struct intent *intent)
{
    AUTO_BUFFER struct buffer bytes = {0};
    AUTO_CLOSE int fd = open(path.text, O_RDONLY | O_CLOEXEC);
    ssize_t got =
        fd < 0 ? -1 : read(fd, buffer_reserve(&bytes, INTENT_BYTES_MAX), INTENT_BYTES_MAX);

    intent->path = path;
    if (got <= 0) /* an empty one was never written */
        return got < 0 ? -errno : -ENOENT;
    buffer_commit(&bytes, (size_t)got);
    if (bytes.length < sizeof intent->header + 3 || bytes.data[got - 1] || bytes.data[got - 2])
        return -EBADMSG;
    memcpy(&intent->header, bytes.data, sizeof intent->header);
    buffer_consume(&bytes, sizeof intent->header);
    const char *token = intent->header.token, *name = strrchr(bytes.data, '/');
    if (intent->header.version != INTENT_VERSION || !token[0] ||
        token[sizeof intent->header.token - 1] || !name || strcmp(name + 1, token) != 0)
        return -EBADMSG;
    buffer_set(&intent->folder, bytes.data, strlen(bytes.data) + 1);
    buffer_set(&intent->run_as, bytes.data + intent->folder.length,
               bytes.length - intent->folder.length - 1);
    return 0;
}

void intent_free(struct intent *intent)
{
    buffer_free(&intent->folder);
    buffer_free(&intent->run_as);
}

bool intent_is_locked(const struct intent *intent)
{
    AUTO_CLOSE int fd = open(intent->path.text, O_RDONLY | O_CLOEXEC);

    return fd < 0 ? errno != ENOENT : flock(fd, LOCK_EX | LOCK_NB) < 0;
}

static void start_removals(void);

static void on_retry(UNUSED uv_timer_t *timer)
{
    buffer_append(&removals_due, removals_failed.data, removals_failed.length);
    buffer_free(&removals_failed);
    start_removals();
}

static void end_removal(struct removal *removal, bool removed)
{
    removal->script = NULL;
    if (removed)
        unlink(removal->path.text);
    else
        buffer_append_word(&removals_failed, basename(removal->path.text));
    if (!removed && !uv_is_active((uv_handle_t *)&retry_timer))
        uv_timer_start(&retry_timer, on_retry, REMOVAL_RETRY_MS, 0);
}

static void on_removed(void *removal, int status, UNUSED const struct buffer *output)
{
    end_removal(removal, status == 0);
    start_removals();
}

/* `job` goes before the claim does, or a late wrapper could claim the folder and run it. */
static void start_removal(struct removal *removal)
{
    __attribute__((cleanup(intent_free))) struct intent intent = {0};
    const struct script_options options = {
        .text = "[ ! -e \"$1\" ] || { rm -f -- \"$1/job\" && rm -rf -- \"$1\"; }",
        .words = &intent.folder,
        .run_as = &intent.run_as,
        .callback = on_removed,
        .owner = removal,
    };

    removal->path = path_of(removals_due.data);
    buffer_consume(&removals_due, strlen(removals_due.data) + 1);
    const int result = intent_load(removal->path, &intent);
    if (result == 0 && !intent_is_locked(&intent))
        removal->script = script_start(retry_timer.loop, &options);
    if (!removal->script)
        end_removal(removal, result == -ENOENT || result == -EBADMSG);
}

static void start_removals(void)
{
    for (size_t i = 0; i < COUNT_OF(removals); i++)
        while (!removals[i].script && removals_due.length > 0)
            start_removal(&removals[i]);
}

void intent_discard(int64_t serial)
{
    __attribute__((cleanup(intent_free))) struct intent intent = {0};
    const int result = intent_load(intent_path(serial), &intent);

    if (result == -ENOENT || result == -EBADMSG)
        unlink(intent.path.text);
    else if (result == 0 && rename(intent.path.text, path_of(intent.header.token).text) == 0)
        buffer_append_word(&removals_due, intent.header.token);
    start_removals();
}

void intent_discard_others(bool (*keep)(int64_t serial))
{
    __attribute__((cleanup(globfree))) glob_t found = {0};

    glob(INTENT_FOLDER "/*", GLOB_NOSORT, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        const int64_t serial = strtoll(basename(found.gl_pathv[i]), NULL, 10);

        if (!serial)
            buffer_append_word(&removals_due, basename(found.gl_pathv[i]));
        else if (!keep(serial))
            intent_discard(serial);
    }
    start_removals();
}

void intents_disown(void)
{
    __attribute__((cleanup(globfree))) glob_t found = {0};

    glob(INTENT_FOLDER "/*", GLOB_NOSORT, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++)
        unlink(found.gl_pathv[i]);
}

void intents_init(uv_loop_t *loop)
{
    uv_timer_init(loop, &retry_timer);
    uv_unref((uv_handle_t *)&retry_timer);
}
