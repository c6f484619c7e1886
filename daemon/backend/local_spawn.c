/* The record is made and locked, and the socket listens, before the worker exists; it inherits
 * both. So whenever the daemon dies, there is no moment at which a worker lives without showing. */
#include "daemon/backend/local_spawn.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/fault.h"
#include "common/log.h"
#include "common/open_files.h"
#include "common/paths.h"
#include "common/process.h"
#include "daemon/backend/local_traces.h"
#include "daemon/worker/link.h"

#define WORKER_PROGRAM "poold-worker"

/* Prefixes of the only variables that a worker gets. */
static const char *const passed_variables[] = {
#ifdef POOLD_FAULTS
    "POOLD_FAULT=",
    "POOLD_FAULT_ONCE=",
#endif
#ifdef __SANITIZE_ADDRESS__
    "ASAN_OPTIONS=",
    "UBSAN_OPTIONS=",
    "LSAN_OPTIONS=",
#endif
    NULL,
};

static char *worker_path;
static uv_signal_t child_signal;

bool local_spawn_is_stopped(pid_t worker)
{
    struct process process;

    return worker > 1 && process_read(worker, &process) == 0 && process.stopped &&
           strcmp(process.name, WORKER_PROGRAM) == 0;
}

static void reap(uv_signal_t *handle, int number)
{
    (void)handle;
    (void)number;
    int status;
    for (pid_t child; (child = waitpid(-1, &status, WNOHANG | WUNTRACED)) > 0;)
        if (WIFSTOPPED(status) && local_spawn_is_stopped(child))
            log_warning("the worker with pid %d was stopped by a signal, and runs no job until it "
                        "is continued",
                        child);
}

bool local_spawn_start(uv_loop_t *loop, struct error *error)
{
    int result = uv_signal_init(loop, &child_signal);

    if (result == 0)
        result = uv_signal_start(&child_signal, reap, SIGCHLD);
    if (result < 0)
        return error_set(error, ERROR_UNAVAILABLE, "cannot watch workers: %s", uv_strerror(result));
    uv_unref((uv_handle_t *)&child_signal);
    /* After a restart by exec, earlier workers are our children and may have ended already. */
    reap(&child_signal, SIGCHLD);
    /* Found now, before an upgrade can unlink our own program. */
    worker_path = paths_sibling(WORKER_PROGRAM);
    return true;
}

static void pick_variables(char **envp)
{
    for (const char *const *prefix = passed_variables; *prefix; prefix++) {
        char **variable = environ;

        while (*variable && strncmp(*variable, *prefix, strlen(*prefix)) != 0)
            variable++;
        if (*variable)
            *envp++ = *variable;
    }
}

/* `fds` were opened in ascending order, so none is overwritten before it is copied. The worker's
 * stderr is not ours, since someone may be waiting for that to close. */
static int plan_descriptors(posix_spawn_file_actions_t *actions, const int *fds)
{
    int result = 0;

    for (int fd = WORKER_FD_RECORD; result == 0 && fd < WORKER_FD_END; fd++)
        result = posix_spawn_file_actions_adddup2(actions, fds[fd - WORKER_FD_RECORD], fd);
    if (result == 0)
        result = posix_spawn_file_actions_addclosefrom_np(actions, WORKER_FD_END);
    for (int fd = 0; result == 0 && fd < WORKER_FD_RECORD; fd++)
        result =
            posix_spawn_file_actions_addopen(actions, fd, "/dev/null", fd ? O_WRONLY : O_RDONLY, 0);
    return result;
}

static int spawn_process(const struct executor_setup *setup, const int *fds, pid_t *pid)
{
    char program[] = WORKER_PROGRAM, slot[16];
    AUTO_FREE char *pool = xstrdup(setup->pool);
    char *argv[] = {program, pool, slot, NULL};
    char *envp[COUNT_OF(passed_variables)] = {0};
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t all;

    snprintf(slot, sizeof slot, "%" PRIu32, setup->slot);
    pick_variables(envp);
    /* sigfillset() leaves out libc's own signals, which the worker would then ignore. */
    memset(&all, 0xff, sizeof all);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGDEF);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawn_file_actions_init(&actions);
    int result = plan_descriptors(&actions, fds);
    if (result == 0)
        result = posix_spawn(pid, worker_path, &actions, &attributes, argv, envp);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return result;
}

static int give_up(const struct executor_setup *setup, struct error *error, const char *action,
                   int cause)
{
    traces_remove(setup->serial);
    error_set(error, ERROR_UNAVAILABLE, "cannot %s: %s", action, strerror(cause));
    return -1;
}

int local_spawn(const struct executor_setup *setup, pid_t *pid, struct error *error)
{
    int ends[2];

    /* The serial may have been drawn before, for a commit that never happened. */
    traces_remove(setup->serial);
    AUTO_CLOSE int record = traces_create_record(setup->serial);
    if (record < 0)
        return give_up(setup, error, "write a worker's record", errno);
    AUTO_CLOSE int listener = traces_listen(setup->serial);
    if (listener < 0 || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return give_up(setup, error, "make a worker's socket", errno);

    int fds[] = {record, listener, ends[0]};
    int result = fault_point("backend-spawn") ? EAGAIN : spawn_process(setup, fds, pid);
    close(ends[0]);
    if (result == 0) {
        open_files_lower(*pid);
        return ends[1];
    }
    close(ends[1]);
    AUTO_FREE char *action = xasprintf("start %s", worker_path);
    return give_up(setup, error, action, result);
}
