/* The daemon reaps children without keeping their status, so the shell prints it last. */
#include "daemon/backend/slurm/script.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/env.h"
#include "daemon/backend/channel.h"
#include "daemon/backend/subprocess.h"
#include "daemon/backend/worker_program.h"

#define OUTPUT_MAX (64 << 20)
#define FRAME "(\n%s\n)\nprintf '\\n%%03d' $?"
#define TRAILER_BYTES 4

enum { FD_LOCK = 3, FD_END = 7 };

struct script {
    struct channel *channel;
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

static int open_input(const struct buffer *input)
{
    int fd = memfd_create("script", MFD_CLOEXEC);

    if (fd >= 0 && input && pwrite(fd, input->data, input->length, 0) != (ssize_t)input->length)
        close_pointee(&fd);
    return fd;
}

static int open_lock(const char *path)
{
    int fd = open(path ? path : "/dev/null", O_RDONLY | O_CLOEXEC);

    if (fd >= 0 && path && flock(fd, LOCK_SH | LOCK_NB) < 0)
        close_pointee(&fd);
    return fd;
}

static int spawn(const struct script_options *options, const int fds[FD_END])
{
    static const char *const inherited[] = {"PATH", "SLURM_CONF", NULL};
    AUTO_FREE char *text = xasprintf(FRAME, options->text);
    AUTO_BUFFER struct buffer words = {0};
    AUTO_BUFFER struct buffer env = {0};

    if (options->run_as)
        buffer_append(&words, options->run_as->data, options->run_as->length);
    buffer_append_word(&words, "/bin/sh");
    buffer_append_word(&words, "-c");
    buffer_append_word(&words, text);
    buffer_append_word(&words, "poold");
    if (options->words)
        buffer_append(&words, options->words->data, options->words->length);
    env_add(&env, "LC_ALL", "C");
    if (options->variable)
        buffer_append_word(&env, options->variable);
    const char *cwd = options->run_as ? "/" : NULL;
    return subprocess_start(
        &(struct subprocess){words.data, &words, &env, inherited, cwd, fds, FD_END}, NULL);
}

/* Returns the pipe that its output comes through, or -1. */
static int launch(const struct script_options *options)
{
    int ends[2];

    if (pipe2(ends, O_CLOEXEC) < 0)
        return -1;
    AUTO_CLOSE int out = ends[1];
    AUTO_CLOSE int lock = open_lock(options->lock);
    AUTO_CLOSE int first =
        open(options->input_file ? options->input_file : "/dev/null", O_RDONLY | O_CLOEXEC);
    AUTO_CLOSE int second = open_input(options->inputs[0]);
    AUTO_CLOSE int third = open_input(options->inputs[1]);
    if (lock < 0 || first < 0 || second < 0 || third < 0 ||
        (errno = spawn(options, (const int[]){first, out, out, [FD_LOCK] = lock, second, third,
                                              worker_program_open()})))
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

static void on_output(void *owner, struct buffer *output, bool ended)
{
    const struct script script = *(struct script *)owner;

    if (!ended && output->length < OUTPUT_MAX)
        return;
    script_detach(owner);
    script.callback(script.owner, ended ? take_status(output) : -1, output);
}

struct script *script_start(uv_loop_t *loop, const struct script_options *options)
{
    struct script *script = xcalloc(1, sizeof *script);

    *script = (struct script){channel_open(loop, launch(options), on_output, script),
                              options->callback, options->owner};
    if (script->channel)
        return script;
    free(script);
    return NULL;
}

void script_detach(struct script *script)
{
    channel_close(script->channel);
    free(script);
}

const char *script_message(const struct buffer *output)
{
    return output->length ? output->data : "it gave no message";
}
