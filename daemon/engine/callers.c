#include "daemon/engine/callers.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <unistd.h>

#include "common/limits.h"
#include "common/log.h"
#include "common/process.h"
#include "daemon/core/ordered_set.h"
#include "daemon/engine/users.h"

#define KILL_PAUSE 1000

/* The watch on one process: the caller, or after its death one that it left. */
struct caller {
    LIST_ENTRY(caller) link;
    int64_t job, uid, kill_grace;
    int64_t kill_at;  /* 0 while it is the caller that is watched */
    uint64_t signals; /* bit N - 1 for signal N */
    int pidfd;
    uv_poll_t poll;
    uv_timer_t kill_timer;
    int open_handles;
};

static LIST_HEAD(, caller) callers;
static struct ordered_set lost;

static struct caller *find(int64_t job)
{
    struct caller *caller;
    LIST_FOREACH (caller, &callers, link)
        if (caller->job == job)
            return caller;
    return NULL;
}

static void on_closed(uv_handle_t *handle)
{
    struct caller *caller = handle->data;
    if (--caller->open_handles > 0)
        return;
    close_pointee(&caller->pidfd);
    free(caller);
}

static void forget(struct caller *caller)
{
    LIST_REMOVE(caller, link);
    caller->open_handles = 2;
    uv_close((uv_handle_t *)&caller->poll, on_closed);
    uv_close((uv_handle_t *)&caller->kill_timer, on_closed);
}

void callers_forget(int64_t job)
{
    struct caller *caller = find(job);
    if (caller)
        forget(caller);
}

static void on_exit_seen(uv_poll_t *poll, int status, int events);

static struct caller *watch_process(const struct caller *like, int pidfd)
{
    struct caller *caller = xcalloc(1, sizeof(*caller));
    *caller = (struct caller){.job = like->job,
                              .uid = like->uid,
                              .kill_grace = like->kill_grace,
                              .pidfd = pidfd,
                              .poll.data = caller,
                              .kill_timer.data = caller};
    uv_timer_init(engine->loop, &caller->kill_timer);
    uv_poll_init(engine->loop, &caller->poll, caller->pidfd);
    uv_poll_start(&caller->poll, UV_READABLE, on_exit_seen);
    LIST_INSERT_HEAD(&callers, caller, link);
    return caller;
}

/* A caller only ever runs the first attempt. */
static void list_survivors(int64_t job, struct process_list *list)
{
    process_list_attempt(list, job, 1, engine->paths->socket);
}

static void kill_survivors(uv_timer_t *timer)
{
    const struct caller *caller = timer->data;
    AUTO_PROCESSES struct process_list survivors = {0};
    list_survivors(caller->job, &survivors);
    process_list_kill_trees(&survivors);
}

/* The job is lost once none of its processes is left. */
static void watch_survivor(const struct caller *gone)
{
    AUTO_PROCESSES struct process_list survivors = {0};
    list_survivors(gone->job, &survivors);
    int pidfd = -1;
    for (size_t i = 0; i < survivors.count && pidfd < 0; i++)
        pidfd = process_open(survivors.items[i].pid);
    if (pidfd < 0) {
        ordered_set_add(&lost, (struct set_entry){0, gone->job});
        return;
    }
    const int64_t now = engine_now();
    struct caller *caller = watch_process(gone, pidfd);
    caller->kill_at = gone->kill_at ? gone->kill_at : now + gone->kill_grace + KILL_PAUSE;
    uv_timer_start(&caller->kill_timer, kill_survivors, (uint64_t)MAX(caller->kill_at - now, 0),
                   KILL_PAUSE);
}

static void on_exit_seen(uv_poll_t *poll, UNUSED int status, UNUSED int events)
{
    forget(poll->data); /* which frees it only later */
    watch_survivor(poll->data);
}

static struct caller caller_of(const struct job *job)
{
    return (struct caller){.job = job->id, .uid = job->uid, .kill_grace = job->spec.kill_grace};
}

/* Returns 0 or a negative errno; -ESRCH if the process is gone. */
static int watch(struct job *job)
{
    const pid_t pid = (pid_t)job->caller_pid;
    const int pidfd = process_open(pid);
    if (pidfd < 0)
        return -errno;
    struct process process;
    const int failure = process_read(pid, &process);
    if (failure || process.dead ||
        (job->caller_ticks && (uint64_t)job->caller_ticks != process.start_ticks)) {
        close(pidfd);
        return failure ? failure : -ESRCH;
    }
    job->caller_ticks = (int64_t)process.start_ticks;
    const struct caller caller = caller_of(job);
    watch_process(&caller, pidfd);
    return 0;
}

/* Each takes a descriptor. Users other than the owner share an eighth of those, and nobody gets
 * more than half of what the others have left. */
static bool has_room(int64_t uid)
{
    struct rlimit files;
    if (users_is_owner(uid) || getrlimit(RLIMIT_NOFILE, &files) < 0)
        return true;
    rlim_t own = 0, all = 0;
    const struct caller *caller;
    LIST_FOREACH (caller, &callers, link) {
        own += caller->uid == uid;
        all += !users_is_owner(caller->uid);
    }
    return own < LIMIT_CONNECTIONS && all + own < files.rlim_cur / 8;
}

bool callers_begin(struct job *job)
{
    return has_room(job->uid) && watch(job) == 0;
}

void callers_recover(struct job *job)
{
    const int failure = job->boot == engine->boot ? watch(job) : -ESRCH;
    const struct caller gone = caller_of(job);
    if (failure == -ESRCH)
        watch_survivor(&gone);
    else if (failure)
        log_warning("job %lld: cannot watch the client that runs it: %s", (long long)job->id,
                    strerror(-failure));
}

void callers_unload(void)
{
    while (!LIST_EMPTY(&callers))
        forget(LIST_FIRST(&callers));
    ordered_set_free(&lost);
}

int64_t callers_take_lost(void)
{
    return ordered_set_take(&lost, 0);
}

int64_t callers_job_after(int64_t job)
{
    int64_t next = 0;
    const struct caller *caller;
    LIST_FOREACH (caller, &callers, link)
        if (caller->job > job && (!next || caller->job < next))
            next = caller->job;
    return next;
}

void callers_signal(int64_t job, int number)
{
    struct caller *caller = find(job);
    if (caller)
        caller->signals |= UINT64_C(1) << (number - 1);
}

int callers_take_signal(int64_t job)
{
    struct caller *caller = find(job);
    if (!caller || !caller->signals)
        return 0;
    const int number = __builtin_ctzll(caller->signals) + 1;
    caller->signals &= caller->signals - 1;
    return number;
}
