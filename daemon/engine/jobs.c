#include "daemon/engine/jobs.h"

#include <assert.h>

#include "daemon/engine/batch_limits.h"
#include "daemon/engine/batches.h"
#include "daemon/engine/callers.h"
#include "daemon/engine/ceilings.h"
#include "daemon/engine/delays.h"
#include "daemon/engine/fairness.h"
#include "daemon/engine/job_counts.h"
#include "daemon/engine/job_slots.h"
#include "daemon/engine/learning.h"
#include "daemon/engine/predecessor.h"
#include "daemon/engine/resources.h"
#include "daemon/engine/users.h"
#include "daemon/engine/watch.h"
#include "daemon/engine/workers.h"

unsigned jobs_waits(const struct job *job)
{
    return (job->spec.hold ? WAITS(WAIT_HELD) : 0) |
           (job->pending_edges ? WAITS(WAIT_DEPENDENCY) : 0) |
           (job->due_at ? WAITS(WAIT_TIME) : 0) |
           (batch_limits_hold_back(job) ? WAITS(WAIT_BATCH_LIMIT) : 0);
}

static struct job_facts facts_of(const struct job *job, const struct outcome *outcome)
{
    return (struct job_facts){
        .state = job_state(job),
        .waits = jobs_waits(job),
        .broken = job->broken_edges > 0,
        .pool_stopped =
            job_state(job) <= STATE_RUNNING && pools_of_job(job)->core.shutdown == SHUTDOWN_NOW,
        .in_bulk_change = job_state(job) == STATE_WAITING && sweeps_will_stop(job->id),
        .user_has_room =
            users_have_room(job->uid) &&
            (job_state(job) != STATE_SKIPPED || ceilings_have_room(job->uid, pools_of_job(job))),
        .by_caller = job->caller_pid != 0,
        .paused = job->paused_at != 0,
        .cancelling = job->stop == ENDING_CANCELLED,
        .interrupting = job->stop == ENDING_INTERRUPTED,
        .may_requeue = job->spec.requeue,
        .may_retry = job->retries_used < job->spec.retries &&
                     !batches_is_halted(store_batch(engine->store, job->batch)),
        .ended_as = outcome ? job_record_state_after(outcome) : STATE_LOST,
        .was_put_back = outcome && outcome->ending == ENDING_PUT_BACK,
        .in_stop = job->boot != engine->boot || engine->phase == PHASE_STOPPING ||
                   predecessor->stopping || predecessor->other_pids,
    };
}

/* Where memory has a job follows from its record alone. So every change is: take it out by the old
 * record, and put it in by the new one. */
static void take_out(const struct job *job)
{
    job_counts_add(job_state(job), job->uid, -1);
    fairness_count(job, -1);
    if (job_state(job) == STATE_WAITING) {
        pools_of_job(job)->core.waiting--;
        dispatcher_stop_expecting(pools_of_job(job)->core.dispatcher, job_ticket(job));
        delays_remove(delays_deadline_of(job), job->id);
    } else if (job_state(job) == STATE_QUEUED) {
        dispatcher_remove(pools_of_job(job)->core.dispatcher, job_ticket(job));
    }
    if (job_state(job) < STATE_RUNNING)
        batch_limits_remove(job);
}

/* A waiting job with a broken dependency is yet to be skipped, which its batch's turn will do. */
static void put_in(const struct job *job, bool set_aside)
{
    const bool needs_only_turn =
        job->broken_edges || (!job->spec.hold && !job->pending_edges && !job->due_at);
    job_counts_add(job_state(job), job->uid, 1);
    fairness_count(job, 1);
    if (job_state(job) == STATE_QUEUED) {
        struct need need;
        /* A job that is being submitted is there already. */
        struct hosted_pool *pool = pools_of_job(job);
        pool_enqueue(&pool->core, job_ticket(job), resources_need_of(job, &pool->settings, &need),
                     job->evictable);
        batch_limits_add(job);
    } else if (job_state(job) == STATE_WAITING) {
        pools_of_job(job)->core.waiting++;
        if (!job->spec.hold && !job->due_at)
            dispatcher_expect(pools_of_job(job)->core.dispatcher, job_ticket(job));
        if (!set_aside && needs_only_turn)
            batch_limits_add(job);
        else if (!set_aside)
            delays_add(delays_deadline_of(job), job->id);
    }
}

static void account_for(const struct job *job)
{
    job_slots_account_for(job);
    if (job_spec_has_needs(&job->spec))
        resources_account_for(job, &pools_of_job(job)->settings,
                              pools_of_job(job)->core.dispatcher);
}

void jobs_load(const struct job *job)
{
    AUTO_JOB struct job whole = {0};
    put_in(job, false);
    if (job_state(job) == STATE_RUNNING && store_job_load(engine->store, job->id, &whole))
        account_for(&whole);
}

static void act(struct job *job, enum job_state from, unsigned actions,
                const struct event_details *details)
{
    if (actions & DO_STOP)
        workers_stop(job);
    if (actions & DO_ADJUST)
        workers_adjust(job);
    if (actions & DO_SIGNAL && job->caller_pid)
        callers_signal(job->id, details->signal);
    else if (actions & DO_SIGNAL)
        workers_signal(job, details->signal);
    if (actions & DO_ANNOUNCE)
        watches_notify(job, from);
    if (actions & DO_RUN)
        workers_run(details->worker, job,
                    details->ahead); /* which takes the job, and so comes last */
}

static struct job_step take_step(struct job *job, enum job_event event,
                                 const struct event_details *details)
{
    const struct job_facts facts = facts_of(job, details->outcome);
    const struct job_step step = lifecycle_step(event, &facts);
    if (!step.applies)
        return step;
    if (facts.state != STATE_NEW)
        take_out(job);
    if (facts.by_caller && step.state != STATE_RUNNING)
        callers_forget(job->id);
    job_record_change(job, &step, details);
    if (facts.state == STATE_NEW) {
        store_job_insert(engine->store, job);
    } else if (step.changes & CHANGE_SETTINGS) {
        store_job_rewrite(engine->store, job, details->edited->blobs);
        batches_note_transfer(job, details->edited->batch);
    } else {
        store_job_update(engine->store, job);
    }
    put_in(job, step.actions & DO_SET_ASIDE);
    if (facts.state == STATE_RUNNING || step.state == STATE_RUNNING) {
        account_for(job);
        fairness_save(job);
    }
    if (step.changes & CHANGE_RECORD_OUTCOME)
        learning_note_end(job);
    if (facts.state == STATE_WAITING && step.state == STATE_QUEUED)
        pools_note_freed(pools_of_job(job));
    batches_note_move(job, facts.state);
    act(job, facts.state, step.actions, details);
    return step;
}

bool jobs_apply(struct job *job, enum job_event event, const struct event_details *details)
{
    static const struct event_details none;
    static bool applying;
    assert(!applying);
    applying = true;
    const struct job_step step = take_step(job, event, details ? details : &none);
    if (step.applies && step.actions & DO_REVIEW)
        take_step(job, EVENT_REVIEW, &none);
    applying = false;
    return step.applies;
}

bool jobs_apply_to(int64_t id, enum job_event event, const struct event_details *details)
{
    AUTO_JOB struct job job = {0};
    return store_job_load(engine->store, id, &job) && jobs_apply(&job, event, details);
}
