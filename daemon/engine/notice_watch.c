#include "daemon/engine/notice_watch.h"

#include "daemon/engine/batches.h"
#include "daemon/engine/context.h"
#include "daemon/engine/notices.h"
#include "daemon/engine/predecessor.h"
#include "daemon/engine/schedules.h"

/* A run's own retries do not count: nobody was told of those failures. The schedule's watch comes
 * before ours, so a run that has just ended is its last job. */
static bool has_recovered(const struct job *job)
{
    if (job_state(job) != STATE_SUCCEEDED)
        return false;
    const struct hosted_schedule *schedule = schedules_find(job->uid, buffer_text(&job->spec.name));
    if (schedule && schedule->row.last_job == job->id &&
        schedule->row.last_finished_at == job->latest.finished_at)
        return schedule->failed_before;
    struct attempt before = {0};
    const bool failed =
        store_attempt_load(engine->store, job->id, job->latest.number - 1, &before) &&
        before.state != STATE_SUCCEEDED;
    attempt_clear(&before);
    return failed;
}

/* A job that is left to the original of this state folder has not ended. */
static void on_job_changed(UNUSED struct watch *watch, const struct job *job, enum job_state from)
{
    if (!state_is_final(job_state(job)) || (from != STATE_NEW && state_is_final(from)) ||
        (predecessor->original && from == STATE_RUNNING))
        return;
    if (job_spec_has_notices(&job->spec))
        notices_tell_job(job, has_recovered(job));
    const struct batch *batch = store_batch(engine->store, job->batch);
    if (batch && batches_unfinished(batch) == 0)
        notices_tell_batch(job);
}

void notice_watch_start(void)
{
    static struct watch ends = {.changed = on_job_changed};
    watch_add(&ends);
}
