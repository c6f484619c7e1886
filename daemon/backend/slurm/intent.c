#include "daemon/backend/slurm/intent.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/queue.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include "daemon/backend/slurm/script.h"

#define INTENT_VERSION 1
#define INTENT_BYTES_MAX (1 << 20)
#define REMOVALS_AT_ONCE 16
#define REMOVAL_RETRY_MS 10000

/* A discarded intent is renamed to its token, which frees the serial and survives a crash. */
struct removal {
    LIST_ENTRY(removal) link;
    struct intent_path path;
    struct script *script;
    bool failed;
};

static LIST_HEAD(, removal) removals;
static size_t removals_running;
static uv_timer_t retry_timer;

struct intent_path intent_path(int64_t serial)
{
    struct intent_path path;

    snprintf(path.text, sizeof path.text, INTENT_FOLDER "/%" PRId64, serial);
    return path;
}

static int store(int64_t serial, const struct intent *intent, int flags)
{
    AUTO_BUFFER struct buffer bytes = {0};
    AUTO_CLOSE int fd = open(intent_path(serial).text, O_WRONLY | O_CLOEXEC | flags, 0600);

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
    intent->header.version = INTENT_VERSION;
    if (mkdir(INTENT_FOLDER, 0700) < 0 && errno != EEXIST)
        return -errno;
    return store(serial, intent, O_CREAT | O_TRUNC);
}

int intent_update(int64_t serial, const struct intent *intent)
{
    return store(serial, intent, 0);
}

static int load(const char *path, struct intent *intent)
{
    AUTO_BUFFER struct buffer bytes = {0};
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t got =
        fd < 0 ? -1 : read(fd, buffer_reserve(&bytes, INTENT_BYTES_MAX), INTENT_BYTES_MAX);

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

int intent_load(int64_t serial, struct intent *intent)
{
    return load(intent_path(serial).text, intent);
}

void intent_free(struct intent *intent)
{
    buffer_free(&intent->folder);
    buffer_free(&intent->run_as);
}

static bool is_locked(const char *path)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);

    return fd < 0 ? errno != ENOENT : flock(fd, LOCK_EX | LOCK_NB) < 0;
}

bool intent_is_locked(int64_t serial)
{
    return is_locked(intent_path(serial).text);
}

static void advance_removals(void);

static void on_retry(uv_timer_t *timer)
{
    struct removal *removal;

    (void)timer;
    LIST_FOREACH (removal, &removals, link)
        removal->failed = false;
    advance_removals();
}

static void conclude(struct removal *removal, bool removed)
{
    if (removed) {
        unlink(removal->path.text);
        LIST_REMOVE(removal, link);
        free(removal);
        return;
    }
    removal->failed = true;
    if (!uv_is_active((uv_handle_t *)&retry_timer))
        uv_timer_start(&retry_timer, on_retry, REMOVAL_RETRY_MS, 0);
}

static void on_removed(void *owner, int status, const struct buffer *output)
{
    struct removal *removal = owner;

    (void)output;
    removal->script = NULL;
    removals_running--;
    conclude(removal, status == 0);
    advance_removals();
}

/* `job` goes before the claim does, or a late wrapper could claim the folder and run it. */
static void begin_removal(struct removal *removal)
{
    __attribute__((cleanup(intent_free))) struct intent intent = {0};
    const struct script_options options = {
        .text = "[ ! -e \"$1\" ] || { rm -f -- \"$1/job\" && rm -rf -- \"$1\"; }",
        .words = &intent.folder,
        .run_as = &intent.run_as,
        .callback = on_removed,
        .owner = removal,
    };
    int result = load(removal->path.text, &intent);

    if (result == 0 && !is_locked(removal->path.text))
        removal->script = script_start(retry_timer.loop, &options);
    if (removal->script)
        removals_running++;
    else
        conclude(removal, result == -ENOENT || result == -EBADMSG);
}

static void advance_removals(void)
{
    for (struct removal *removal = LIST_FIRST(&removals), *next;
         removal && removals_running < REMOVALS_AT_ONCE; removal = next) {
        next = LIST_NEXT(removal, link);
        if (!removal->script && !removal->failed)
            begin_removal(removal);
    }
}

static struct intent_path discarded_path(const char *token)
{
    struct intent_path path;

    snprintf(path.text, sizeof path.text, INTENT_FOLDER "/%s", token);
    return path;
}

static void add_removal(struct intent_path path)
{
    struct removal *removal;

    LIST_FOREACH (removal, &removals, link)
        if (strcmp(removal->path.text, path.text) == 0)
            return;
    removal = xcalloc(1, sizeof *removal);
    removal->path = path;
    LIST_INSERT_HEAD(&removals, removal, link);
    advance_removals();
}

void intent_discard(int64_t serial)
{
    struct intent intent = {0};
    int result = intent_load(serial, &intent);

    if (result == -ENOENT || result == -EBADMSG)
        unlink(intent_path(serial).text);
    else if (result == 0 &&
             rename(intent_path(serial).text, discarded_path(intent.header.token).text) == 0)
        add_removal(discarded_path(intent.header.token));
    intent_free(&intent);
}

void intent_discard_others(bool (*keep)(void *context, int64_t serial), void *context)
{
    DIR *folder = opendir(INTENT_FOLDER);

    if (!folder)
        return;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        int64_t serial = strtoll(entry->d_name, NULL, 10);

        if (serial && !keep(context, serial))
            intent_discard(serial);
        else if (!serial && entry->d_name[0] != '.')
            add_removal(discarded_path(entry->d_name));
    }
    closedir(folder);
}

void intents_disown(void)
{
    DIR *folder = opendir(INTENT_FOLDER);

    if (!folder)
        return;
    for (const struct dirent *entry; (entry = readdir(folder));)
        unlinkat(dirfd(folder), entry->d_name, 0);
    closedir(folder);
}

void intents_init(uv_loop_t *loop)
{
    uv_timer_init(loop, &retry_timer);
    uv_unref((uv_handle_t *)&retry_timer);
}
