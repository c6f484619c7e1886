#include "daemon/engine/task.h"

#include "daemon/engine/engine.h"

#define SLICE_NS 4000000

void tasks_init(struct tasks *tasks)
{
    TAILQ_INIT(&tasks->queue);
}

void task_start(struct engine *engine, struct task *task)
{
    if (!task->active)
        TAILQ_INSERT_TAIL(&engine->tasks.queue, task, link);
    task->active = true;
}

void task_withdraw(struct engine *engine, struct task *task)
{
    if (task->active)
        TAILQ_REMOVE(&engine->tasks.queue, task, link);
    task->active = false;
}

/* The task goes to the back of the queue if it has more to do. */
static bool step(struct engine *engine, struct task *task)
{
    const int64_t writes = store_writes(engine->store);
    const bool more = task->step(engine, task);
    task->writes |= store_writes(engine->store) != writes;
    task_withdraw(engine, task);
    if (more)
        task_start(engine, task);
    else if (task->done)
        task->done(engine, task, NULL);
    return more;
}

static bool may_run(const struct engine *engine, const struct task *task)
{
    return !task->writes || !engine_defers_changes(engine);
}

void task_start_now(struct engine *engine, struct task *task)
{
    const uint64_t deadline = uv_hrtime() + SLICE_NS;
    task_start(engine, task);
    while (may_run(engine, task) && step(engine, task) && uv_hrtime() < deadline)
        continue;
}

static struct task *first_runnable(const struct engine *engine)
{
    struct task *task = TAILQ_FIRST(&engine->tasks.queue);
    while (task && !may_run(engine, task))
        task = TAILQ_NEXT(task, link);
    return task;
}

void tasks_run(struct engine *engine)
{
    const uint64_t deadline = uv_hrtime() + SLICE_NS;
    for (struct task *task; (task = first_runnable(engine)) && uv_hrtime() < deadline;)
        step(engine, task);
}

bool tasks_runnable(const struct engine *engine)
{
    return first_runnable(engine) != NULL;
}

bool tasks_pending(const struct engine *engine)
{
    return !TAILQ_EMPTY(&engine->tasks.queue);
}

void tasks_abort(struct engine *engine, const struct error *cause)
{
    while (tasks_pending(engine)) {
        struct task *task = TAILQ_FIRST(&engine->tasks.queue);
        task_withdraw(engine, task);
        if (task->done)
            task->done(engine, task, cause);
    }
}

bool sweep_step(struct engine *engine, struct task *task)
{
    struct sweep *sweep = CONTAINER_OF(task, struct sweep, task);
    struct match matches[SCAN_WINDOW];
    if (sweep->scan.first > sweep->scan.last)
        return false;
    const size_t count = store_scan(engine->store, &sweep->selector, &sweep->scan, matches);
    for (size_t i = 0; i < count; i++)
        if (!sweep->visit(engine, sweep, &matches[i]))
            return false;
    return sweep->scan.first <= sweep->scan.last;
}

void sweep_init(const struct engine *engine, struct sweep *sweep)
{
    sweep->scan = (struct scan){.first = 1, .last = engine->last_id};
    sweep->task.step = sweep_step;
}

bool sweep_bars(const struct engine *engine, int64_t job)
{
    struct task *task;
    TAILQ_FOREACH (task, &engine->tasks.queue, link) {
        const struct sweep *sweep =
            task->bars_start ? CONTAINER_OF(task, struct sweep, task) : NULL;
        if (sweep && job >= sweep->scan.first && job <= sweep->scan.last &&
            store_job_matches(engine->store, &sweep->selector, job))
            return true;
    }
    return false;
}
