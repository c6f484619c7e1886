#include "daemon/engine/callers.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "common/limits.h"
#include "common/log.h"
#include "common/log_files.h"
#include "common/process.h"
#include "daemon/engine/jobs.h"
#include "daemon/engine/users.h"

struct caller {
    LIST_ENTRY(caller) link;
    struct engine *engine;
    int64_t job, uid;
    uint64_t signals; /* bit N - 1 for signal N */
    int pidfd;
    uv_poll_t poll;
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
    close_pointee(&caller->pidfd);
    free(caller);
}

static void forget(struct caller *caller)
{
    LIST_REMOVE(caller, link);
    uv_close((uv_handle_t *)&caller->poll, on_closed);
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

static void on_exit_seen(uv_poll_t *poll, int status, int events)
{
    (void)status;
    (void)events;
    struct caller *caller = poll->data;
    AUTO_JOB struct job job = {0};
    if (store_job_load(caller->engine->store, caller->job, &job))
        lose(caller->engine, &job);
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
    struct caller *caller = xcalloc(1, sizeof(*caller));
    *caller = (struct caller){
        .engine = engine, .job = job->id, .uid = job->uid, .pidfd = pidfd, .poll.data = caller};
    uv_poll_init(engine->loop, &caller->poll, caller->pidfd);
    uv_poll_start(&caller->poll, UV_READABLE, on_exit_seen);
    LIST_INSERT_HEAD(&engine->callers, caller, link);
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
        lose(engine, job);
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
