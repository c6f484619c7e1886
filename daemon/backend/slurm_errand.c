/* The daemon reaps children without a look at their status, so the shell prints it last. */
#include "daemon/backend/slurm_errand.h"

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/account.h"
#include "common/env.h"

#define OUTPUT_MAX (64 << 20)
#define READ_BYTES (64 << 10)
#define FRAME "(\n%s\n)\nprintf '\\n%%03d' $?"
#define TRAILER_BYTES 4

enum { FD_LOCK = 3, FD_END = 6 };

struct errand {
    uv_poll_t poll;
    int pipe;
    struct buffer output;
    errand_callback *callback;
    void *owner;
};

void errand_identity(const struct account *account, struct buffer *identity)
{
    if (!account->groups)
        return;
    buffer_append_word(identity, "setpriv");
    env_add_number(identity, "--reuid", account->uid);
    env_add_number(identity, "--regid", account->gid);
    buffer_printf(identity, "--groups=%u", account->gid);
    for (size_t i = 0; i < account->group_count; i++)
        if (account->groups[i] != account->gid)
            buffer_printf(identity, ",%u", account->groups[i]);
    buffer_append_word(identity, "");
}

/* Above the descriptors that the child gets, so that none is overwritten before it is copied. */
static int lifted(int fd)
{
    AUTO_CLOSE int low = fd;

    return low < 0 ? -1 : fcntl(low, F_DUPFD_CLOEXEC, FD_END);
}

static int open_input(const struct buffer *input)
{
    int fd = lifted(memfd_create("errand", MFD_CLOEXEC));

    if (fd >= 0 && input && pwrite(fd, input->data, input->length, 0) != (ssize_t)input->length)
        close_pointee(&fd);
    return fd;
}

static int open_lock(const char *path)
{
    int fd = lifted(open(path ? path : "/dev/null", O_RDONLY | O_CLOEXEC));

    if (fd >= 0 && path && flock(fd, LOCK_SH | LOCK_NB) < 0)
        close_pointee(&fd);
    return fd;
}

static void write_command(const struct errand_plan *plan, struct buffer *words, struct buffer *env)
{
    static const char *const passed[] = {"PATH", "SLURM_CONF"};
    AUTO_FREE char *script = xasprintf(FRAME, plan->script);

    if (plan->identity)
        buffer_append(words, plan->identity->data, plan->identity->length);
    buffer_append_word(words, "/bin/sh");
    buffer_append_word(words, "-c");
    buffer_append_word(words, script);
    buffer_append_word(words, "poold");
    if (plan->words)
        buffer_append(words, plan->words->data, plan->words->length);
    env_add(env, "LC_ALL", "C");
    if (plan->variable)
        buffer_append_word(env, plan->variable);
    for (size_t i = 0; i < COUNT_OF(passed); i++) {
        const char *value = getenv(passed[i]);

        if (value)
            env_add(env, passed[i], value);
    }
}

static int spawn(const struct errand_plan *plan, const int fds[FD_END])
{
    AUTO_BUFFER struct buffer words = {0};
    AUTO_BUFFER struct buffer env = {0};
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t all, none;

    write_command(plan, &words, &env);
    AUTO_FREE char **argv = buffer_vector(&words);
    AUTO_FREE char **envp = buffer_vector(&env);
    sigfillset(&all);
    sigemptyset(&none);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes,
                             POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSIGMASK);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawn_file_actions_init(&actions);
    int result = plan->identity ? posix_spawn_file_actions_addchdir_np(&actions, "/") : 0;
    for (int fd = 0; result == 0 && fd < FD_END; fd++)
        result = posix_spawn_file_actions_adddup2(&actions, fds[fd], fd);
    if (result == 0)
        result = posix_spawn_file_actions_addclosefrom_np(&actions, FD_END);
    if (result == 0)
        result = posix_spawnp(NULL, argv[0], &actions, &attributes, argv, envp);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return result;
}

/* Returns the pipe that its output comes through, or -1. */
static int launch(const struct errand_plan *plan)
{
    int ends[2];

    if (pipe2(ends, O_CLOEXEC) < 0)
        return -1;
    AUTO_CLOSE int out = lifted(ends[1]);
    AUTO_CLOSE int lock = open_lock(plan->lock);
    AUTO_CLOSE int first = open_input(plan->inputs[0]);
    AUTO_CLOSE int second = open_input(plan->inputs[1]);
    AUTO_CLOSE int third = open_input(plan->inputs[2]);
    if (out < 0 || lock < 0 || first < 0 || second < 0 || third < 0 ||
        (errno = spawn(plan, (const int[]){first, out, out, [FD_LOCK] = lock, second, third})))
        close_pointee(&ends[0]);
    return ends[0];
}

static int take_status(struct buffer *output)
{
    if (output->length < TRAILER_BYTES)
        return -1;
    char *trailer = output->data + output->length - TRAILER_BYTES;
    if (trailer[0] != '\n' || strspn(trailer + 1, "0123456789") != TRAILER_BYTES - 1)
        return -1;
    output->length -= TRAILER_BYTES;
    trailer[0] = '\0';
    return (int)strtol(trailer + 1, NULL, 10);
}

static void on_readable(uv_poll_t *poll, int status, int events)
{
    struct errand *errand = poll->data;
    struct buffer *output = &errand->output;
    ssize_t got = read(errand->pipe, buffer_reserve(output, READ_BYTES), READ_BYTES);

    (void)events;
    if (got < 0 && status == 0 && (errno == EAGAIN || errno == EINTR))
        return;
    buffer_commit(output, got > 0 ? (size_t)got : 0);
    if (got > 0 && status == 0 && output->length < OUTPUT_MAX)
        return;
    errand_abandon(errand);
    errand->callback(errand->owner, got == 0 ? take_status(output) : -1, output);
}

struct errand *errand_start(uv_loop_t *loop, const struct errand_plan *plan)
{
    int pipe = launch(plan);

    if (pipe < 0)
        return NULL;
    struct errand *errand = xcalloc(1, sizeof *errand);
    int result = uv_poll_init(loop, &errand->poll, pipe);
    if (result < 0) {
        close(pipe);
        free(errand);
        errno = -result;
        return NULL;
    }
    errand->poll.data = errand;
    errand->pipe = pipe;
    errand->callback = plan->callback;
    errand->owner = plan->owner;
    uv_poll_start(&errand->poll, UV_READABLE, on_readable);
    uv_unref((uv_handle_t *)&errand->poll);
    return errand;
}

static void on_closed(uv_handle_t *poll)
{
    struct errand *errand = poll->data;

    buffer_free(&errand->output);
    free(errand);
}

void errand_abandon(struct errand *errand)
{
    uv_close((uv_handle_t *)&errand->poll, on_closed);
    close_pointee(&errand->pipe);
}

void errand_message(const struct buffer *output, char *message, size_t size)
{
    snprintf(message, size, "%s", output->length ? output->data : "it gave no message");
    for (char *end = message; (end = strchr(end, '\n'));)
        *end = end[1] ? ' ' : '\0';
}
