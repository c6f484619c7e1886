#include "daemon/backend/slurm/intent.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/param.h>
#include <sys/queue.h>
#include <sys/stat.h>
#include <unistd.h>

#define INTENT_VERSION 2
#define V1_HEADER_BYTES offsetof(struct intent_header, reuse)
#define V1_POLL_MS 30000
#define INTENT_BYTES_MAX (1 << 20)
#define REMOVALS_AT_ONCE 16
#define REMOVAL_RETRY_MS 10000

EMBED_SCRIPT(cancel);

/* A discarded intent is renamed to its token, which frees the serial and survives a crash. These
 * are the tokens, as words, whose folders are still to be removed from the spool. */
static struct buffer removals_due, removals_failed;
struct removal {
    LIST_ENTRY(removal) link;
    struct intent_path path;
    struct script *script;
};
static LIST_HEAD(, removal) removals;
static int removals_running;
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
    memcpy(&intent->header.version, bytes.data, MIN(bytes.length, sizeof intent->header.version));
    const size_t header = intent->header.version == 1 ? V1_HEADER_BYTES : sizeof intent->header;
    if (bytes.length < header + 3 || bytes.data[got - 1] || bytes.data[got - 2])
        return -EBADMSG;
    memcpy(&intent->header, bytes.data, header);
    if (intent->header.version == 1) {
        intent->header.version = INTENT_VERSION;
        intent->header.poll = V1_POLL_MS;
    }
    buffer_consume(&bytes, header);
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

struct script_options intent_cancel_script(const struct intent *intent, struct buffer *words)
{
    buffer_printf(words, "%" PRId64 "%c", intent->header.slurm_id, '\0');
    buffer_append_word(words, intent->header.token);
    return (struct script_options){.text = cancel_sh, .words = words, .run_as = &intent->run_as};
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
    if (removed)
        unlink(removal->path.text);
    else
        buffer_append_word(&removals_failed, basename(removal->path.text));
    if (!removed && !uv_is_active((uv_handle_t *)&retry_timer))
        uv_timer_start(&retry_timer, on_retry, REMOVAL_RETRY_MS, 0);
    removals_running--;
    LIST_REMOVE(removal, link);
    free(removal);
}

static void on_removed(void *removal, int status, UNUSED const struct buffer *output)
{
    end_removal(removal, status == 0);
    start_removals();
}

/* `job` and `next` go before any claim does, or a late worker could claim a folder and run it. A
 * spool that hangs must not keep the job in Slurm, nor the reverse. */
static void start_removal(const char *token)
{
    __attribute__((cleanup(intent_free))) struct intent intent = {0};
    const int result = intent_load(path_of(token), &intent);
    AUTO_BUFFER struct buffer words = {0};
    struct script_options options = intent_cancel_script(&intent, &words);
    AUTO_FREE char *text = xasprintf("{ [ ! -e \"$3\" ] || { rm -f -- \"$3/job\" \"$3/next\" "
                                     "\"$3\"/*/job && rm -rf -- \"$3\"; } } &\n"
                                     "%s\nwait $!",
                                     intent.header.in_slurm ? options.text : "");

    buffer_append(&words, intent.folder.data, intent.folder.length);
    options.text = text;
    options.callback = on_removed;
    struct removal *removal = options.owner = xcalloc(1, sizeof *removal);
    removal->path = intent.path;
    LIST_INSERT_HEAD(&removals, removal, link);
    removals_running++;
    if (result == 0 && !intent_is_locked(&intent))
        removal->script = script_start(retry_timer.loop, &options);
    if (!removal->script)
        end_removal(removal, result == -ENOENT || result == -EBADMSG);
}

static void start_removals(void)
{
    while (removals_running < REMOVALS_AT_ONCE && removals_due.length > 0) {
        start_removal(removals_due.data);
        buffer_consume(&removals_due, strlen(removals_due.data) + 1);
    }
}

/* A job that is in Slurm waits for no other removal, since the daemon may be about to exit. */
void intent_discard(int64_t serial)
{
    __attribute__((cleanup(intent_free))) struct intent intent = {0};
    const int result = intent_load(intent_path(serial), &intent);

    if (result == -ENOENT || result == -EBADMSG)
        unlink(intent.path.text);
    if (result < 0 || rename(intent.path.text, path_of(intent.header.token).text) < 0)
        return;
    if (intent.header.in_slurm)
        start_removal(intent.header.token);
    else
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
