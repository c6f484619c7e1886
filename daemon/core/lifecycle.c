#include "daemon/core/lifecycle.h"

#include <stddef.h>

typedef struct job_step transition(struct job_facts job);

static struct job_step to(enum job_state state, unsigned changes, enum reason_change reason)
{
    return (struct job_step){true, state, changes, reason, DO_ANNOUNCE};
}

static struct job_step with(struct job_step step, unsigned changes, unsigned actions)
{
    step.changes |= changes;
    step.actions |= actions;
    return step;
}

/* Stores the job as it is, and tells nobody. */
static struct job_step stay(struct job_facts job)
{
    return (struct job_step){true, .state = job.state};
}

static struct job_step finish(enum job_state state, enum reason_change reason)
{
    return to(state, CHANGE_CLEAR_HOLD | CHANGE_CLEAR_DUE | CHANGE_FINISH, reason);
}

/* Where a job belongs that has yet to make its next attempt. A skipped job keeps its hold and its
 * time, since it may be revived without its user's doing. */
static struct job_step review(struct job_facts job)
{
    struct job_step step =
        job.waits ? to(STATE_WAITING, 0, REASON_KEEP) : to(STATE_QUEUED, 0, REASON_CLEAR);
    if (job.pool_stopped)
        step = finish(STATE_CANCELLED, REASON_POOL_STOPPED);
    else if (job.state == STATE_WAITING && job.in_bulk_change)
        step = with(stay(job), 0, DO_SET_ASIDE);
    else if (job.broken)
        step = to(STATE_SKIPPED, CHANGE_FINISH, REASON_BROKEN);
    return with(step, CHANGE_NOT_EVICTABLE, 0);
}

static struct job_step admit(struct job_facts job)
{
    const enum job_state state = job.waits || job.broken ? STATE_WAITING : STATE_QUEUED;
    return with(to(state, 0, REASON_KEEP), 0, job.broken ? DO_REVIEW : 0);
}

static struct job_step discard(__attribute__((unused)) struct job_facts job)
{
    return to(STATE_DISCARDED, CHANGE_CLEAR_DUE | CHANGE_FINISH, REASON_GIVEN);
}

static struct job_step come_due(struct job_facts job)
{
    job.waits &= ~WAITS(WAIT_TIME);
    return with(review(job), CHANGE_CLEAR_DUE, 0);
}

static struct job_step borrow(struct job_facts job)
{
    struct job_step step = to(STATE_QUEUED, CHANGE_NOT_EVICTABLE, REASON_KEEP);
    step.applies = !(job.waits & ~WAITS(WAIT_BATCH_LIMIT)) && !job.broken && !job.in_bulk_change;
    return step;
}

static struct job_step start(struct job_facts job)
{
    return with(to(STATE_RUNNING, CHANGE_BEGIN_ATTEMPT, REASON_KEEP), 0,
                job.by_caller ? 0 : DO_RUN);
}

/* After a crash it may seem to wait still, for a change that was not committed either. */
static struct job_step claim(__attribute__((unused)) struct job_facts job)
{
    return to(STATE_RUNNING, CHANGE_BEGIN_ATTEMPT, REASON_CLEAR);
}

/* A requeue is free, and at once. A retry uses one up, and waits. */
static struct job_step end(struct job_facts job)
{
    const bool cut_short =
        job.ended_as == STATE_INTERRUPTED || (job.ended_as == STATE_LOST && job.in_stop);
    const bool requeued = job.was_put_back || (cut_short && job.may_requeue);
    const bool retried = !requeued && state_is_retried(job.ended_as) && job.may_retry;
    if (job.cancelling || (!requeued && !retried))
        return to(job.ended_as, CHANGE_RECORD_OUTCOME, REASON_KEEP);
    job.waits |= retried ? WAITS(WAIT_TIME) : 0;
    return with(review(job),
                CHANGE_RECORD_OUTCOME | CHANGE_ARCHIVE_ATTEMPT | (retried ? CHANGE_BACK_OFF : 0),
                0);
}

static struct job_step undo(struct job_facts job)
{
    return with(job.cancelling ? finish(STATE_CANCELLED, REASON_KEEP)
                               : to(STATE_QUEUED, CHANGE_NOT_EVICTABLE, REASON_CLEAR),
                CHANGE_UNDO_ATTEMPT, 0);
}

/* It may still be running there, so it is not tried again. */
static struct job_step disown(__attribute__((unused)) struct job_facts job)
{
    return with(finish(STATE_LOST, REASON_GIVEN), CHANGE_MEASURE_LOGS, 0);
}

static struct job_step interrupt(struct job_facts job)
{
    return job.cancelling || job.interrupting
               ? stay(job)
               : with(to(STATE_RUNNING, CHANGE_INTERRUPTING | CHANGE_RESUME, REASON_GIVEN), 0,
                      DO_STOP);
}

static struct job_step put_back(struct job_facts job)
{
    return job.cancelling || job.interrupting
               ? stay(job)
               : with(to(STATE_RUNNING, CHANGE_PUTTING_BACK | CHANGE_RESUME, REASON_GIVEN), 0,
                      DO_STOP);
}

static struct job_step stop(struct job_facts job)
{
    return job.cancelling ? stay(job)
                          : with(to(STATE_RUNNING, CHANGE_CANCELLING | CHANGE_RESUME, REASON_GIVEN),
                                 0, DO_STOP);
}

static struct job_step cancel(__attribute__((unused)) struct job_facts job)
{
    return finish(STATE_CANCELLED, REASON_GIVEN);
}

/* A caller learns of a signal by watching the job. */
static struct job_step forward(struct job_facts job)
{
    return with(stay(job), 0, DO_SIGNAL | (job.by_caller ? DO_ANNOUNCE : 0));
}

static struct job_step hold(struct job_facts job)
{
    job.waits |= WAITS(WAIT_HELD);
    const struct job_step step =
        job.state == STATE_SKIPPED ? to(STATE_SKIPPED, 0, REASON_KEEP) : review(job);
    return with(step, CHANGE_HOLD, 0);
}

static struct job_step release(struct job_facts job)
{
    if (!(job.waits & WAITS(WAIT_HELD)))
        return (struct job_step){.applies = false};
    job.waits &= ~WAITS(WAIT_HELD);
    const struct job_step step =
        job.state == STATE_SKIPPED ? to(STATE_SKIPPED, 0, REASON_KEEP) : review(job);
    return with(step, CHANGE_CLEAR_HOLD, 0);
}

static struct job_step reopen(unsigned changes)
{
    return with(to(STATE_WAITING, CHANGE_ARCHIVE_ATTEMPT, REASON_KEEP), changes, DO_REVIEW);
}

static struct job_step retry(__attribute__((unused)) struct job_facts job)
{
    return reopen(CHANGE_RESET_RETRIES);
}

/* One that does not fit stays skipped, until a retry or the next change of what it depends on. */
static struct job_step revive(struct job_facts job)
{
    struct job_step step = stay(job);
    step.reason = job.broken ? REASON_KEEP : REASON_NO_ROOM;
    return !job.broken && job.user_has_room ? reopen(0) : step;
}

/* The review is a step of its own, since its facts depend on the new settings. */
static struct job_step change(struct job_facts job)
{
    return with(stay(job), CHANGE_SETTINGS | CHANGE_NOT_EVICTABLE, DO_REVIEW);
}

static struct job_step reorder(__attribute__((unused)) struct job_facts job)
{
    return to(STATE_QUEUED, CHANGE_SETTINGS, REASON_KEEP);
}

static struct job_step adjust(__attribute__((unused)) struct job_facts job)
{
    return with(to(STATE_RUNNING, CHANGE_SETTINGS, REASON_KEEP), 0, DO_ADJUST);
}

static struct job_step force(struct job_facts job)
{
    struct job_step step =
        to(STATE_QUEUED, CHANGE_CLEAR_HOLD | CHANGE_CLEAR_DUE | CHANGE_NOT_EVICTABLE, REASON_CLEAR);
    step.applies = !(job.waits & WAITS(WAIT_DEPENDENCY)) && !job.broken && !job.in_bulk_change &&
                   !job.pool_stopped;
    return step;
}

static struct job_step suspend(struct job_facts job)
{
    struct job_step step =
        job.paused ? stay(job) : with(to(STATE_RUNNING, CHANGE_PAUSE, REASON_KEEP), 0, DO_ADJUST);
    step.applies = !job.cancelling && !job.interrupting;
    return step;
}

static struct job_step resume(struct job_facts job)
{
    struct job_step step = with(to(STATE_RUNNING, CHANGE_RESUME, REASON_KEEP), 0, DO_ADJUST);
    step.applies = job.paused;
    return step;
}

/* The final states share a column, but for `skipped`: such a job can still come back by itself. */
enum column { NEW, WAITING, QUEUED, RUNNING, SKIPPED, ENDED, COLUMN_COUNT };

/* NULL means that the event does not apply. */
/* clang-format off */
static transition *const transitions[EVENT_COUNT][COLUMN_COUNT] = {
    /*                      new      waiting   queued   running    skipped  ended */
    [EVENT_ACCEPT]       = {admit,   NULL,     NULL,    NULL,      NULL,    NULL},
    [EVENT_DISCARD]      = {discard, NULL,     discard, NULL,      NULL,    NULL},
    [EVENT_DUE]          = {NULL,    come_due, NULL,    NULL,      NULL,    NULL},
    [EVENT_DEPENDENCY]   = {NULL,    review,   review,  stay,      revive,  stay},
    [EVENT_REVIEW]       = {NULL,    review,   review,  NULL,      NULL,    NULL},
    [EVENT_BORROW]       = {NULL,    borrow,   NULL,    NULL,      NULL,    NULL},
    [EVENT_START]        = {start,   NULL,     start,   NULL,      NULL,    NULL},
    [EVENT_CLAIM]        = {NULL,    claim,    claim,   NULL,      NULL,    NULL},
    [EVENT_END]          = {NULL,    NULL,     NULL,    end,       NULL,    NULL},
    [EVENT_NOT_STARTED]  = {NULL,    NULL,     NULL,    undo,      NULL,    NULL},
    [EVENT_DISOWN]       = {NULL,    NULL,     NULL,    disown,    NULL,    NULL},
    [EVENT_INTERRUPT]    = {NULL,    NULL,     NULL,    interrupt, NULL,    NULL},
    [EVENT_PUT_BACK]     = {NULL,    NULL,     NULL,    put_back,  NULL,    NULL},
    [EVENT_CANCEL]       = {NULL,    cancel,   cancel,  stop,      cancel,  NULL},
    [EVENT_SIGNAL]       = {NULL,    NULL,     NULL,    forward,   NULL,    NULL},
    [EVENT_HOLD]         = {NULL,    hold,     hold,    NULL,      hold,    NULL},
    [EVENT_RELEASE]      = {NULL,    release,  NULL,    NULL,      release, NULL},
    [EVENT_RETRY]        = {NULL,    NULL,     NULL,    NULL,      retry,   retry},
    [EVENT_SET]          = {NULL,    change,   change,  NULL,      NULL,    NULL},
    [EVENT_SET_IN_PLACE] = {NULL,    change,   reorder, adjust,    NULL,    NULL},
    [EVENT_FORCE]        = {NULL,    force,    force,   NULL,      NULL,    NULL},
    [EVENT_PAUSE]        = {NULL,    NULL,     NULL,    suspend,   NULL,    NULL},
    [EVENT_RESUME]       = {NULL,    NULL,     NULL,    resume,    NULL,    NULL},
};
/* clang-format on */

static transition *transition_for(enum job_event event, enum job_state state)
{
    static const enum column columns[] = {
        [STATE_WAITING] = WAITING,   [STATE_QUEUED] = QUEUED,   [STATE_RUNNING] = RUNNING,
        [STATE_SUCCEEDED] = ENDED,   [STATE_FAILED] = ENDED,    [STATE_TIMED_OUT] = ENDED,
        [STATE_CANCELLED] = ENDED,   [STATE_DISCARDED] = ENDED, [STATE_SKIPPED] = SKIPPED,
        [STATE_INTERRUPTED] = ENDED, [STATE_LOST] = ENDED,      [STATE_NEW] = NEW,
    };
    return transitions[event][columns[state]];
}

struct job_step lifecycle_step(enum job_event event, const struct job_facts *facts)
{
    transition *const step = transition_for(event, facts->state);
    return step ? step(*facts) : (struct job_step){.applies = false};
}

unsigned lifecycle_states(enum job_event event)
{
    unsigned states = 0;
    for (enum job_state state = 0; state < STATE_COUNT; state++)
        states |= transition_for(event, state) ? STATES(state) : 0;
    return states;
}
