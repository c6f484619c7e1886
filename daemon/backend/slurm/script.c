/* The daemon reaps children without keeping their status, so the shell prints it last. */
#include "daemon/backend/slurm/script.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/env.h"
#include "daemon/backend/subprocess.h"

#define OUTPUT_MAX (64 << 20)
#define READ_BYTES (64 << 10)
#define FRAME "(\n%s\n)\nprintf '\\n%%03d' $?"
#define TRAILER_BYTES 4

enum { FD_LOCK = 3, FD_END = 6 };

struct script {
    uv_poll_t poll;
    int pipe;
    struct buffer output;
    script_callback *callback;
    void *owner;
};

void script_run_as(const struct account *account, struct buffer *run_as)
{
    if (!account->groups)
        return;
    buffer_append_word(run_as, "setpriv");
    env_add_number(run_as, "--reuid", account->uid);
    env_add_number(run_as, "--regid", account->gid);
    buffer_printf(run_as, "--groups=%u", account->gid);
    for (size_t i = 0; i < account->group_count; i++)
        if (account->groups[i] != account->gid)
            buffer_printf(run_as, ",%u", account->groups[i]);
    buffer_append_word(run_as, "");
}

/* Above the descriptors that the child gets, so that none is overwritten before it is copied. */
static int lifted(int fd)
{
    AUTO_CLOSE int low = fd;

    return low < 0 ? -1 : fcntl(low, F_DUPFD_CLOEXEC, FD_END);
}

static int open_input(const struct buffer *input)
{
    int fd = lifted(memfd_create("script", MFD_CLOEXEC));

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

static void write_command(const struct script_options *options, struct buffer *words,
                          struct buffer *env)
{
    static const char *const passed[] = {"PATH", "SLURM_CONF"};
    AUTO_FREE char *text = xasprintf(FRAME, options->text);

    if (options->run_as)
        buffer_append(words, options->run_as->data, options->run_as->length);
    buffer_append_word(words, "/bin/sh");
    buffer_append_word(words, "-c");
    buffer_append_word(words, text);
    buffer_append_word(words, "poold");
    if (options->words)
        buffer_append(words, options->words->data, options->words->length);
    env_add(env, "LC_ALL", "C");
    if (options->variable)
        buffer_append_word(env, options->variable);
    for (size_t i = 0; i < COUNT_OF(passed); i++) {
        const char *value = getenv(passed[i]);

        if (value)
            env_add(env, passed[i], value);
    }
}

static int spawn(const struct script_options *options, const int fds[FD_END])
{
    AUTO_BUFFER struct buffer words = {0};
    AUTO_BUFFER struct buffer env = {0};

    write_command(options, &words, &env);
    AUTO_FREE char **argv = buffer_vector(&words);
    AUTO_FREE char **envp = buffer_vector(&env);
    const char *cwd = options->run_as ? "/" : NULL;
    return subprocess_start(&(struct subprocess){argv[0], argv, envp, cwd, fds, FD_END}, NULL);
}

/* Returns the pipe that its output comes through, or -1. */
static int launch(const struct script_options *options)
{
    int ends[2];

    if (pipe2(ends, O_CLOEXEC) < 0)
        return -1;
    AUTO_CLOSE int out = lifted(ends[1]);
    AUTO_CLOSE int lock = open_lock(options->lock);
    AUTO_CLOSE int first = open_input(options->inputs[0]);
    AUTO_CLOSE int second = open_input(options->inputs[1]);
    AUTO_CLOSE int third = open_input(options->inputs[2]);
    if (out < 0 || lock < 0 || first < 0 || second < 0 || third < 0 ||
        (errno = spawn(options, (const int[]){first, out, out, [FD_LOCK] = lock, second, third})))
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
    struct script *script = poll->data;
    struct buffer *output = &script->output;
    ssize_t got = read(script->pipe, buffer_reserve(output, READ_BYTES), READ_BYTES);

    (void)events;
    if (got < 0 && status == 0 && (errno == EAGAIN || errno == EINTR))
        return;
    buffer_commit(output, got > 0 ? (size_t)got : 0);
    if (got > 0 && status == 0 && output->length < OUTPUT_MAX)
        return;
    script_detach(script);
    script->callback(script->owner, got == 0 ? take_status(output) : -1, output);
}

struct script *script_start(uv_loop_t *loop, const struct script_options *options)
{
    int pipe = launch(options);

    if (pipe < 0)
        return NULL;
    struct script *script = xcalloc(1, sizeof *script);
    int result = uv_poll_init(loop, &script->poll, pipe);
    if (result < 0) {
        close(pipe);
        free(script);
        errno = -result;
        return NULL;
    }
    script->poll.data = script;
    script->pipe = pipe;
    script->callback = options->callback;
    script->owner = options->owner;
    uv_poll_start(&script->poll, UV_READABLE, on_readable);
    uv_unref((uv_handle_t *)&script->poll);
    return script;
}

static void on_closed(uv_handle_t *poll)
{
    struct script *script = poll->data;

    buffer_free(&script->output);
    free(script);
}

void script_detach(struct script *script)
{
    uv_close((uv_handle_t *)&script->poll, on_closed);
    close_pointee(&script->pipe);
}

void script_message(const struct buffer *output, char *message, size_t size)
{
    snprintf(message, size, "%s", output->length ? output->data : "it gave no message");
    for (char *end = message; (end = strchr(end, '\n'));)
        *end = end[1] ? ' ' : '\0';
}
