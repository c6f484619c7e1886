#include "daemon/engine/batch_resume.h"

#include "daemon/engine/context.h"
#include "daemon/engine/dependencies.h"
#include "daemon/engine/job_ids.h"
#include "daemon/store/batches.h"
#include "daemon/store/jobs.h"

static struct batch *take_out(struct batch_resume *resume, enum job_state state, int64_t count)
{
    struct batch *batch = store_batch_edit(engine->store, resume->batch);
    if (batch) {
        batch->counts[state] -= count;
        batch->resumed_after = job_ids_last();
        resume->left += count;
    }
    return batch;
}

/* The totals count them beside the jobs that are still there. */
static void take_out_pruned(struct batch_resume *resume)
{
    for (enum job_state state = STATE_SUCCEEDED + 1; state < STATE_COUNT; state++) {
        const struct batch *known = store_batch(engine->store, resume->batch);
        const int64_t counted = known ? known->counts[state] : 0;
        const int64_t pruned =
            counted - store_batch_count_unsuccessful(engine->store, resume->batch, state);
        struct batch *batch = pruned > 0 ? take_out(resume, state, pruned) : NULL;
        if (batch) {
            batch->pruned -= pruned;
            batch->first_pruned_unsuccessful = 0;
        }
    }
}

/* A failure first has all its effects: on the batch's other jobs, and on its dependants. */
bool batch_resume_step(struct task *task)
{
    struct batch_resume *resume = CONTAINER_OF(task, struct batch_resume, task);
    const struct batch *batch = store_batch(engine->store, resume->batch);
    if (!batch)
        return false;
    if (batch->halting || (batch->watched && dependencies_are_settling()))
        return true;
    const bool has_pruned = batch->first_pruned_unsuccessful != 0;
    resume->seen = store_batch_next_unsuccessful(engine->store, resume->batch, resume->seen);
    AUTO_JOB struct job job = {0};
    if (resume->seen && store_job_load(engine->store, resume->seen, &job) &&
        job.spec.items.length) {
        take_out(resume, job_state(&job), 1);
        job.batch = 0;
        store_job_update(engine->store, &job);
    }
    if (!resume->seen && has_pruned)
        take_out_pruned(resume);
    return resume->seen != 0;
}
