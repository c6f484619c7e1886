#include "daemon/engine/task.h"

#include "daemon/engine/context.h"
#include "daemon/engine/job_ids.h"

#define SLICE_NS 4000000

static TAILQ_HEAD(, task) tasks = TAILQ_HEAD_INITIALIZER(tasks);
static int64_t last_serial, current;
static uint64_t current_deadline;

void task_start(struct task *task)
{
    if (task->active)
        return;
    TAILQ_INSERT_TAIL(&tasks, task, link);
    task->serial = ++last_serial;
    task->active = true;
}

void task_withdraw(struct task *task)
{
    if (task->active)
        TAILQ_REMOVE(&tasks, task, link);
    task->active = false;
}

int64_t task_current(void)
{
    return current;
}

uint64_t task_deadline(void)
{
    return current ? current_deadline : uv_hrtime() + SLICE_NS;
}

static void end(struct task *task, const struct error *failure)
{
    task_withdraw(task);
    if (task->done)
        task->done(task, failure);
}

/* The task goes to the back of the queue if it has more to do. */
static bool step(struct task *task, uint64_t deadline)
{
    current = task->serial;
    current_deadline = deadline;
    const bool more = task->step(task);
    current = 0;
    TAILQ_REMOVE(&tasks, task, link);
    TAILQ_INSERT_TAIL(&tasks, task, link);
    if (!more)
        end(task, NULL);
    return more;
}

static bool may_run(const struct task *task)
{
    return task->only_reads || !engine_defers_changes();
}

void task_start_now(struct task *task)
{
    const uint64_t deadline = uv_hrtime() + SLICE_NS;
    task_start(task);
    while (may_run(task) && step(task, deadline) && uv_hrtime() < deadline)
        continue;
}

static struct task *first_runnable(void)
{
    struct task *task = TAILQ_FIRST(&tasks);
    while (task && !may_run(task))
        task = TAILQ_NEXT(task, link);
    return task;
}

void tasks_run(void)
{
    const uint64_t deadline = uv_hrtime() + SLICE_NS;
    for (struct task *task; (task = first_runnable()) && uv_hrtime() < deadline;)
        step(task, deadline);
}

bool tasks_runnable(void)
{
    return first_runnable() != NULL;
}

bool tasks_pending(void)
{
    return !TAILQ_EMPTY(&tasks);
}

bool task_is_active(int64_t serial)
{
    const struct task *task;
    TAILQ_FOREACH (task, &tasks, link)
        if (task->serial == serial)
            return true;
    return false;
}

void tasks_abort(const struct error *cause)
{
    while (tasks_pending())
        end(TAILQ_FIRST(&tasks), cause);
}

void sweep_init(struct sweep *sweep)
{
    sweep->scan = (struct scan){.first = 1, .last = job_ids_last()};
    sweep->task.step = sweep_step;
}

void sweep_free(struct sweep *sweep)
{
    task_withdraw(&sweep->task);
    selector_free(&sweep->selector);
}

void sweep_return_to(struct sweep *sweep, int64_t job)
{
    *(sweep->scan.newest_first ? &sweep->scan.last : &sweep->scan.first) = job;
}

bool sweep_step(struct task *task)
{
    struct sweep *sweep = CONTAINER_OF(task, struct sweep, task);
    struct match matches[SCAN_WINDOW];
    if (sweep->scan.first > sweep->scan.last)
        return false;
    const size_t count = store_scan(engine->store, &sweep->selector, &sweep->scan, matches);
    for (size_t i = 0; i < count; i++) {
        if (i > 0 && uv_hrtime() >= task_deadline()) {
            sweep_return_to(sweep, matches[i].id);
            break;
        }
        if (!sweep->visit(sweep, &matches[i]))
            return false;
    }
    return sweep->scan.first <= sweep->scan.last;
}

bool sweeps_will_stop(int64_t job)
{
    struct task *task;
    TAILQ_FOREACH (task, &tasks, link) {
        const struct sweep *sweep =
            task->stops_starts ? CONTAINER_OF(task, struct sweep, task) : NULL;
        if (sweep && job >= sweep->scan.first && job <= sweep->scan.last &&
            store_job_matches(engine->store, &sweep->selector, job))
            return true;
    }
    return false;
}
