#include "daemon/engine/bulk_cancel.h"

#include <stdlib.h>

#include "daemon/engine/batches.h"
#include "daemon/engine/context.h"
#include "daemon/engine/jobs.h"
#include "daemon/engine/predecessor.h"
#include "daemon/engine/task.h"
#include "daemon/engine/watch.h"

struct bulk_cancel {
    struct sweep sweep;
    LIST_ENTRY(bulk_cancel) link;
    const char *reason;
};

static LIST_HEAD(, bulk_cancel) under_way;

static bool visit(struct sweep *sweep, const struct match *match)
{
    const struct event_details details = {
        .reason = CONTAINER_OF(sweep, struct bulk_cancel, sweep)->reason};
    AUTO_JOB struct job job = {0};
    if (store_job_load(engine->store, match->id, &job) &&
        sweep->selector.states & STATES(job_state(&job)))
        jobs_apply(&job, EVENT_CANCEL, &details);
    return true;
}

static void done(struct task *task, const struct error *failure)
{
    struct bulk_cancel *cancel = CONTAINER_OF(task, struct bulk_cancel, sweep.task);
    struct batch *batch =
        failure ? NULL : store_batch_edit(engine->store, cancel->sweep.selector.batch);
    if (batch)
        batch->halting = false;
    LIST_REMOVE(cancel, link);
    selector_free(&cancel->sweep.selector);
    free(cancel);
}

/* Takes the selector. */
static struct sweep *prepare(struct selector selector, const char *reason)
{
    struct bulk_cancel *cancel = xcalloc(1, sizeof(*cancel));
    cancel->reason = reason;
    cancel->sweep = (struct sweep){.task.done = done, .selector = selector, .visit = visit};
    cancel->sweep.selector.uid = ANY_USER;
    sweep_init(&cancel->sweep);
    LIST_INSERT_HEAD(&under_way, cancel, link);
    return &cancel->sweep;
}

/* `halting` ends with the sweep, so that a restart spares a job that was retried afterwards. */
static void halt(int64_t id)
{
    struct batch *batch = store_batch_edit(engine->store, id);
    if (!batch)
        return;
    batch->halting = true;
    struct sweep *sweep =
        prepare((struct selector){.batch = id, .states = STATES_UNSTARTED, .without_keyed = true},
                "its batch was halted after too many failures");
    sweep->scan = (struct scan){batch->first_job, batch->last_job, false};
    sweep->task.stops_starts = true;
    task_start(&sweep->task);
}

void bulk_cancel_check_halt(int64_t id)
{
    const struct batch *batch = store_batch(engine->store, id);
    if (batches_is_halted(batch) && batch->counts[STATE_WAITING] + batch->counts[STATE_QUEUED] > 0)
        halt(id);
}

/* A job that is left to the original of this state folder has not failed. */
static void on_job_changed(UNUSED struct watch *watch, const struct job *job, enum job_state from)
{
    if (from == STATE_RUNNING && state_is_retried(job_state(job)) && !predecessor->original)
        bulk_cancel_check_halt(job->batch);
}

bool bulk_cancel_check_over(const struct hosted_pool *pool, struct error *error)
{
    const struct bulk_cancel *cancel;
    LIST_FOREACH (cancel, &under_way, link)
        if (cancel->sweep.selector.pool && strcmp(cancel->sweep.selector.pool, pool->name) == 0)
            return error_set(error, ERROR_REJECTED,
                             "pool %s is still cancelling its jobs; try again in a moment",
                             pool->name);
    return true;
}

void bulk_cancel_pool(const struct hosted_pool *pool)
{
    if (!bulk_cancel_check_over(pool, &(struct error){0}))
        return;
    const struct selector selector = {.pool = xstrdup(pool->name), .states = STATES_UNFINISHED};
    task_start_now(&prepare(selector, SENTENCE_POOL_STOPPED)->task);
}

void bulk_cancel_resume(void)
{
    static struct watch failures = {.changed = on_job_changed};
    watch_add(&failures);
    for (int64_t id = 0; (id = store_batch_next_halting(engine->store, id));)
        halt(id);
}
