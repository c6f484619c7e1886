#include "daemon/engine/callers.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <unistd.h>

#include "common/limits.h"
#include "common/log.h"
#include "common/log_files.h"
#include "common/process.h"
#include "daemon/engine/jobs.h"
#include "daemon/engine/users.h"

#define KILL_PAUSE 1000

struct caller {
    LIST_ENTRY(caller) link;
    struct engine *engine;
    int64_t job, uid;
    uint64_t signals; /* bit N - 1 for signal N */
    int pidfd;
    uv_poll_t poll;
    int64_t kill_at; /* 0 while it is the caller that is watched */
    uv_timer_t kill_timer;
    int open_handles;
};

static struct caller *find(const struct engine *engine, int64_t job)
{
    struct caller *caller;
    LIST_FOREACH (caller, &engine->callers, link)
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

void callers_report(struct engine *engine, struct job *job, const struct outcome *outcome)
{
    struct caller *caller = find(engine, job->id);
    if (caller)
        forget(caller);
    struct outcome whole = *outcome;
    for (enum stream stream = 0; stream < STREAM_COUNT; stream++)
        whole.streams[stream].kept =
            log_file_size((struct log_name){job->id, job->latest.number, stream});
    jobs_end_attempt(engine, job, &whole);
}

static void lose(struct engine *engine, struct job *job)
{
    static const struct outcome lost = {
        .ending = ENDING_LOST,
        .exit_code = -1,
        .reason = "the client that was running it ended without reporting",
    };
    callers_report(engine, job, &lost);
}

static void on_exit_seen(uv_poll_t *poll, int status, int events);

static struct caller *watch_process(struct engine *engine, const struct job *job, int pidfd)
{
    struct caller *caller = xcalloc(1, sizeof(*caller));
    *caller = (struct caller){.engine = engine,
                              .job = job->id,
                              .uid = job->uid,
                              .pidfd = pidfd,
                              .poll.data = caller,
                              .kill_timer.data = caller};
    uv_timer_init(engine->loop, &caller->kill_timer);
    uv_poll_init(engine->loop, &caller->poll, caller->pidfd);
    uv_poll_start(&caller->poll, UV_READABLE, on_exit_seen);
    LIST_INSERT_HEAD(&engine->callers, caller, link);
    return caller;
}

/* A caller only ever runs the first attempt. */
static void list_survivors(const struct engine *engine, int64_t job, struct process_list *list)
{
    process_list_attempt(list, job, 1, engine->paths->socket);
}

static void kill_survivors(uv_timer_t *timer)
{
    const struct caller *caller = timer->data;
    AUTO_PROCESSES struct process_list survivors = {0};
    list_survivors(caller->engine, caller->job, &survivors);
    process_list_kill_trees(&survivors);
}

static void lose_when_over(struct engine *engine, struct job *job, int64_t kill_at)
{
    AUTO_PROCESSES struct process_list survivors = {0};
    list_survivors(engine, job->id, &survivors);
    int pidfd = -1;
    for (size_t i = 0; i < survivors.count && pidfd < 0; i++)
        pidfd = process_open(survivors.items[i].pid);
    if (pidfd < 0) {
        lose(engine, job);
        return;
    }
    const int64_t now = engine_now(engine);
    struct caller *caller = watch_process(engine, job, pidfd);
    caller->kill_at = kill_at ? kill_at : now + job->spec.kill_grace + KILL_PAUSE;
    uv_timer_start(&caller->kill_timer, kill_survivors, (uint64_t)MAX(caller->kill_at - now, 0),
                   KILL_PAUSE);
}

static void on_exit_seen(uv_poll_t *poll, int status, int events)
{
    (void)status;
    (void)events;
    struct caller *caller = poll->data;
    AUTO_JOB struct job job = {0};
    if (!store_job_load(caller->engine->store, caller->job, &job))
        return;
    forget(caller);
    lose_when_over(caller->engine, &job, caller->kill_at);
}

/* Returns 0 or a negative errno; -ESRCH if the process is gone. */
static int watch(struct engine *engine, struct job *job)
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
    watch_process(engine, job, pidfd);
    return 0;
}

/* Each takes a descriptor. Users other than the owner share an eighth of those, and nobody gets
 * more than half of what the others have left. */
static bool has_room(const struct engine *engine, int64_t uid)
{
    struct rlimit files;
    if (users_is_owner(engine, uid) || getrlimit(RLIMIT_NOFILE, &files) < 0)
        return true;
    rlim_t own = 0, all = 0;
    const struct caller *caller;
    LIST_FOREACH (caller, &engine->callers, link) {
        own += caller->uid == uid;
        all += !users_is_owner(engine, caller->uid);
    }
    return own < LIMIT_CONNECTIONS && all + own < files.rlim_cur / 8;
}

bool callers_begin(struct engine *engine, struct job *job)
{
    return has_room(engine, job->uid) && watch(engine, job) == 0;
}

void callers_recover(struct engine *engine, struct job *job)
{
    const int failure = job->boot == engine->boot ? watch(engine, job) : -ESRCH;
    if (failure == -ESRCH)
        lose_when_over(engine, job, 0);
    else if (failure)
        log_warning("job %lld: cannot watch the client that runs it: %s", (long long)job->id,
                    strerror(-failure));
}

void callers_release(struct engine *engine)
{
    while (!LIST_EMPTY(&engine->callers))
        forget(LIST_FIRST(&engine->callers));
}

void callers_signal(struct engine *engine, const struct job *job, int number)
{
    struct caller *caller = find(engine, job->id);
    if (caller)
        caller->signals |= UINT64_C(1) << (number - 1);
    watches_notify(&engine->watches, job, job_state(job));
}

int callers_take_signal(struct engine *engine, int64_t job)
{
    struct caller *caller = find(engine, job);
    if (!caller || !caller->signals)
        return 0;
    const int number = __builtin_ctzll(caller->signals) + 1;
    caller->signals &= caller->signals - 1;
    return number;
}

void callers_each(struct engine *engine, void (*visit)(struct engine *engine, int64_t job))
{
    const struct caller *caller;
    LIST_FOREACH (caller, &engine->callers, link)
        visit(engine, caller->job);
}
