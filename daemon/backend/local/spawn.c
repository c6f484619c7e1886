/* The record is made and locked, and the socket listens, before the worker exists; it inherits
 * both. So whenever the daemon dies, there is no worker that the next daemon cannot find. */
#include "daemon/backend/local/spawn.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/fault.h"
#include "common/log.h"
#include "common/paths.h"
#include "common/process.h"
#include "daemon/backend/local/worker_files.h"
#include "daemon/backend/worker_program.h"
#include "daemon/worker/messages.h"

static uv_signal_t child_signal;

bool worker_runs_our_program(pid_t worker)
{
    AUTO_FREE char *its = xasprintf("/proc/%d/exe", worker);
    AUTO_FREE char *ours = xasprintf("/proc/self/fd/%d", worker_program_open());

    return paths_same_file(its, ours);
}

/* A new worker has its name only once it has set it. */
bool worker_is_stopped(pid_t worker)
{
    struct process process;

    return worker > 1 && process_read(worker, &process) == 0 && process.stopped &&
           (strcmp(process.name, WORKER_PROGRAM) == 0 || worker_runs_our_program(worker));
}

static void reap(UNUSED uv_signal_t *handle, UNUSED int number)
{
    int status;
    for (pid_t child; (child = waitpid(-1, &status, WNOHANG | WUNTRACED)) > 0;)
        if (WIFSTOPPED(status) && worker_is_stopped(child))
            log_warning("the worker with pid %d was stopped by a signal, and runs no job until it "
                        "is continued",
                        child);
}

bool spawn_init(uv_loop_t *loop, struct error *error)
{
    int result = uv_signal_init(loop, &child_signal);

    if (result == 0)
        result = uv_signal_start(&child_signal, reap, SIGCHLD);
    if (result < 0)
        return error_set(error, ERROR_UNAVAILABLE, "cannot watch workers: %s", uv_strerror(result));
    uv_unref((uv_handle_t *)&child_signal);
    /* After a restart by exec, earlier workers are our children and may have ended already. */
    reap(&child_signal, SIGCHLD);
    worker_program_open();
    return true;
}

/* Returns 0 or an errno. The worker's stderr is not ours, since someone may be waiting for that to
 * close. */
static int spawn_process(const struct buffer *words, const int given[3], pid_t *pid)
{
    return worker_program_start(NULL, words,
                                (const int[]){-1, -1, -1, given[0], given[1], given[2]}, pid);
}

bool spawn_notifier(int result, int request, struct error *error)
{
    AUTO_BUFFER struct buffer words = {0};
    pid_t pid;

    buffer_append_word(&words, WORKER_NOTICE_OPTION);
    const int cause = spawn_process(&words, (const int[]){result, request, -1}, &pid);
    return cause == 0 || error_set(error, ERROR_UNAVAILABLE, "cannot start %s: %s",
                                   worker_program_path(), strerror(cause));
}

static int fail(const struct executor_setup *setup, struct error *error, const char *action,
                int cause)
{
    worker_files_remove(setup->serial);
    error_set(error, ERROR_UNAVAILABLE, "cannot %s: %s", action, strerror(cause));
    return -1;
}

int spawn_worker(const struct executor_setup *setup, pid_t *pid, struct error *error)
{
    int ends[2];

    /* The serial may have been drawn before, for a commit that never happened. */
    worker_files_remove(setup->serial);
    AUTO_CLOSE int record = worker_files_create_record(setup->serial);
    if (record < 0)
        return fail(setup, error, "write a worker's record", errno);
    AUTO_CLOSE int listener = worker_files_listen(setup->serial);
    if (listener < 0 || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return fail(setup, error, "make a worker's socket", errno);

    AUTO_BUFFER struct buffer words = {0};
    buffer_printf(&words, "%s%c%" PRIu32 "%c", setup->pool, 0, setup->slot, 0);
    const int result = fault_point("backend-spawn")
                           ? EAGAIN
                           : spawn_process(&words, (const int[]){record, listener, ends[0]}, pid);
    close(ends[0]);
    if (result == 0)
        return ends[1];
    close(ends[1]);
    AUTO_FREE char *action = xasprintf("start %s", worker_program_path());
    return fail(setup, error, action, result);
}
