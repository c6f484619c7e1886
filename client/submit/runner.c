#include "client/submit/runner.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "client/io/report.h"
#include "common/outcome_reason.h"

/* To the runner. It sends back single bytes that announce output, and last the outcome. */
struct request {
    int signal; /* 0: stop */
    enum ending ending;
};

static size_t keep_output(void *context, enum stream stream, const char *data, size_t length)
{
    const struct runner *runner = context;
    ssize_t written = write(runner->spool[stream], data, length);
    send(runner->channel, "", 1, MSG_DONTWAIT | MSG_NOSIGNAL);
    return written < 0 ? 0 : (size_t)written;
}

static size_t watch_channel(void *context, struct pollfd *fds)
{
    const struct runner *runner = context;
    fds[0] = (struct pollfd){.fd = runner->channel, .events = POLLIN};
    return runner->channel >= 0;
}

static void handle_request(void *context, struct tree *tree, UNUSED const struct pollfd *fds,
                           UNUSED size_t count)
{
    struct runner *runner = context;
    struct request request;
    if (recv(runner->channel, &request, sizeof request, 0) != sizeof request) {
        close_pointee(&runner->channel);
        tree_stop(tree, ENDING_LOST);
    } else if (request.signal) {
        tree_signal(tree, request.signal);
    } else {
        tree_stop(tree, request.ending);
    }
}

static noreturn void run_job(struct runner *runner, const struct tree_command *command)
{
    setsid(); /* The terminal's signals are the client's to act on. */
    const struct tree_host host = {
        .context = runner,
        .keep = keep_output,
        .watch = watch_channel,
        .ready = handle_request,
    };
    tree_run(command, &host, &runner->outcome);
    send(runner->channel, &runner->outcome, sizeof runner->outcome, MSG_NOSIGNAL);
    _exit(0);
}

static bool open_spools(struct runner *runner)
{
    const char *folder = getenv("TMPDIR");
    for (enum stream stream = 0; stream < STREAM_COUNT; stream++) {
        AUTO_FREE char *path = xasprintf("%s/poolctl-XXXXXX", folder && *folder ? folder : "/tmp");
        runner->spool[stream] = mkostemp(path, O_CLOEXEC);
        if (runner->spool[stream] < 0)
            return false;
        unlink(path);
    }
    return true;
}

static void fail_to_start(struct runner *runner, const char *step)
{
    runner->ended = true;
    runner->outcome = outcome_without_status(ENDING_NOT_RUN);
    outcome_add_reason(&runner->outcome, "its caller could not %s: %s", step, strerror(errno));
}

void runner_start(struct runner *runner, const struct tree_command *command, int private_fd)
{
    *runner = (struct runner){.channel = -1, .spool = {-1, -1}};
    if (!open_spools(runner)) {
        fail_to_start(runner, "make a temporary file");
        return;
    }
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0) {
        fail_to_start(runner, "make a socket");
        return;
    }
    signal(SIGCHLD, SIG_DFL); /* If our caller ignores it, there would be no status to read. */
    runner->pid = fork();
    if (runner->pid == 0) {
        close_pointee(&private_fd);
        close(ends[0]);
        runner->channel = ends[1];
        run_job(runner, command);
    }
    if (runner->pid < 0)
        fail_to_start(runner, "fork");
    runner->channel = ends[0];
    close(ends[1]);
}

void runner_update(struct runner *runner)
{
    while (!runner->ended) {
        ssize_t length =
            recv(runner->channel, &runner->outcome, sizeof runner->outcome, MSG_DONTWAIT);
        /* A reset only means that it left a request unread; its outcome is still to come. */
        if (length < 0 && errno != ECONNRESET)
            return;
        if (length == 0)
            report_die(EX_UNAVAILABLE, "the process that ran the job was killed; the job is lost");
        runner->ended = length == sizeof runner->outcome;
    }
}

static void send_request(const struct runner *runner, struct request request)
{
    if (!runner->ended)
        send(runner->channel, &request, sizeof request, MSG_NOSIGNAL);
}

void runner_stop(const struct runner *runner, enum ending ending)
{
    send_request(runner, (struct request){.ending = ending});
}

void runner_signal(const struct runner *runner, int number)
{
    send_request(runner, (struct request){.signal = number});
}

void runner_free(struct runner *runner)
{
    close_pointee(&runner->channel);
    for (enum stream stream = 0; stream < STREAM_COUNT; stream++)
        close_pointee(&runner->spool[stream]);
    if (runner->pid > 0)
        waitpid(runner->pid, NULL, 0);
}
