#include "daemon/engine/job_record.h"

#include <sys/param.h>

#include "common/clock.h"
#include "common/log_files.h"
#include "daemon/core/forecast.h"
#include "daemon/engine/batches.h"
#include "daemon/engine/ceilings.h"
#include "daemon/engine/delays.h"
#include "daemon/engine/enforcement.h"
#include "daemon/engine/job_slots.h"
#include "daemon/engine/resources.h"
#include "daemon/engine/users.h"
#include "daemon/engine/workers.h"
#include "daemon/store/edges.h"

enum job_state job_record_state_after(const struct outcome *outcome)
{
    switch ((enum ending)outcome->ending) {
    case ENDING_NATURAL:
        return outcome->exit_code == 0 ? STATE_SUCCEEDED : STATE_FAILED;
    case ENDING_NOT_RUN:
    case ENDING_OVER_MEMORY:
        return STATE_FAILED;
    case ENDING_TIMED_OUT:
        return STATE_TIMED_OUT;
    case ENDING_CANCELLED:
        return STATE_CANCELLED;
    case ENDING_INTERRUPTED:
    case ENDING_PUT_BACK:
        return STATE_INTERRUPTED;
    case ENDING_LOST:
        break;
    }
    return STATE_LOST;
}

static void take_settings(struct job *job, struct job *edited)
{
    const struct job before = *job;
    *job = *edited;
    *edited = before;
}

static void begin_attempt(struct job *job, const struct event_details *details)
{
    const struct pool_worker *worker = details->worker;
    const int64_t queued_at = job->latest.queued_at;
    attempt_clear(&job->latest);
    job->latest.number++;
    job->latest.queued_at = queued_at;
    job->latest.started_at = details->started_at ? details->started_at : clock_wall_ms();
    job->latest.job_slot = details->job_slot ? details->job_slot : job_slots_choose(job, 0);
    job->boot = engine->boot;
    struct hosted_pool *pool = pools_of_job(job);
    ceilings_lower(pool, job);
    struct need need;
    if (resources_need_of(job, &pool->settings, &need))
        job->latest.reserved_memory = need_amount(&need, RESOURCE_MEMORY);
    resources_name_cards(details->cards, &job->latest.cards);
    throttle_note_start(&pool->throttle, pool->name, pool->settings.rate, job->latest.started_at);
    if (worker) {
        workers_assign(worker, job);
        stats_note_start(&pool->stats, &job->latest);
    }
}

/* For an attempt whose output no worker has counted. */
static void measure_logs(struct job *job)
{
    for (enum stream stream = 0; stream < STREAM_COUNT; stream++)
        job->latest.streams[stream].kept =
            log_file_size((struct log_name){job->id, job->latest.number, stream});
}

/* A running job's reason is why it was told to stop. That stands only if the stop is what ended it.
 */
static void record_outcome(struct job *job, const struct outcome *outcome)
{
    struct attempt *attempt = &job->latest;
    if (!job->stop || outcome->ending != job->stop)
        buffer_set_text(&attempt->reason, outcome->reason);
    const int64_t finished_at = outcome->finished_at ? outcome->finished_at : clock_wall_ms();
    attempt->state = job_record_state_after(outcome);
    attempt->finished_at = MAX(finished_at, attempt->started_at);
    attempt->exit_code = outcome->exit_code;
    attempt->signal = outcome->signal;
    attempt->cpu_us = outcome->measured ? outcome->cpu_us : -1;
    attempt->max_rss_bytes = outcome->measured ? outcome->max_rss_bytes : -1;
    attempt->peak_memory = outcome->peak_memory;
    if (outcome->ending == ENDING_PUT_BACK)
        job->memory_least = forecast_raised(MAX(attempt->peak_memory, attempt->reserved_memory),
                                            ledger->total[RESOURCE_MEMORY]);
    if (outcome->scope_failed)
        enforcement_note_failure(outcome->reason);
    memcpy(attempt->streams, outcome->streams, sizeof(attempt->streams));
    if (outcome->output_length)
        buffer_set(&attempt->output, outcome->output, (size_t)outcome->output_length);
    if (job->caller_pid)
        measure_logs(job);
    stats_note_end(&pools_of_job(job)->stats, attempt);
}

static void undo_attempt(struct attempt *attempt)
{
    const struct buffer reason = attempt->reason;
    attempt->reason = (struct buffer){0};
    attempt_clear(attempt);
    attempt->reason = reason;
    attempt->number--;
}

static void archive_attempt(struct job *job)
{
    if (job->latest.started_at)
        store_attempt_keep(engine->store, job);
    attempt_clear(&job->latest);
}

static void back_off(struct job *job)
{
    delays_set(job, retry_backoff(job->spec.retry_delay, job->retries_used++));
    buffer_printf(&job->latest.reason, "attempt %lld ended as %s; retry %lld of %lld is due at %s",
                  (long long)job->latest.number, state_name(job_state(job)),
                  (long long)job->retries_used, (long long)job->spec.retries,
                  time_format(job->due_at).text);
}

static void change_attempt(struct job *job, const struct job_step *step,
                           const struct event_details *details)
{
    const bool leaves = job_state(job) == STATE_RUNNING && step->state != STATE_RUNNING;
    if (step->changes & CHANGE_BEGIN_ATTEMPT)
        begin_attempt(job, details);
    if (step->changes & CHANGE_RECORD_OUTCOME)
        record_outcome(job, details->outcome);
    if (step->changes & CHANGE_MEASURE_LOGS)
        measure_logs(job);
    if (step->changes & CHANGE_UNDO_ATTEMPT)
        undo_attempt(&job->latest);
    if (leaves)
        job->backend = job->serial = job->caller_pid = job->caller_ticks = job->stop =
            job->paused_at = job->boot = 0;
    if (step->changes & CHANGE_ARCHIVE_ATTEMPT)
        archive_attempt(job);
    if (step->changes & CHANGE_BACK_OFF)
        back_off(job);
}

static void change_flags(struct job *job, unsigned changes)
{
    if (changes & CHANGE_RESET_RETRIES)
        job->retries_used = 0;
    if (changes & (CHANGE_CANCELLING | CHANGE_INTERRUPTING))
        job->stop = changes & CHANGE_CANCELLING ? ENDING_CANCELLED : ENDING_INTERRUPTED;
    if (changes & CHANGE_PUTTING_BACK)
        job->stop = ENDING_PUT_BACK;
    if (changes & (CHANGE_HOLD | CHANGE_CLEAR_HOLD))
        job->spec.hold = !(changes & CHANGE_CLEAR_HOLD);
    if (changes & (CHANGE_PAUSE | CHANGE_RESUME))
        job->paused_at = changes & CHANGE_PAUSE ? clock_wall_ms() : 0;
    if (changes & CHANGE_CLEAR_DUE)
        job->due_at = job->due_boot = 0;
    if (changes & CHANGE_NOT_EVICTABLE)
        job->evictable = false;
}

static void name_broken_dependency(struct job *job)
{
    struct edge_list broken = {0};
    store_edges_to(engine->store, job->id, 1U << EDGE_BROKEN, 1, &broken);
    batches_name_parent(broken.count ? broken.items[0].parent : 0, &job->latest.reason);
    buffer_printf(&job->latest.reason, ", which it depends on, did not succeed");
    edge_list_free(&broken);
}

static void change_reason(struct job *job, enum reason_change change, const char *given)
{
    struct buffer *reason = &job->latest.reason;
    struct error error;
    if (change != REASON_KEEP)
        buffer_free(reason);
    if (change == REASON_GIVEN || change == REASON_POOL_STOPPED)
        buffer_set_text(reason, change == REASON_GIVEN ? given : SENTENCE_POOL_STOPPED);
    else if (change == REASON_BROKEN)
        name_broken_dependency(job);
    else if (change == REASON_NO_ROOM &&
             !(users_check_room(job->uid, &error) &&
               ceilings_check_room(job->uid, pools_of_job(job), &error)))
        buffer_printf(reason, "it was not revived when what it depends on was retried: %s",
                      error.message);
}

void job_record_change(struct job *job, const struct job_step *step,
                       const struct event_details *details)
{
    const int64_t now = job_state(job) == STATE_NEW ? job->submitted_at : clock_wall_ms();
    if (step->changes & CHANGE_SETTINGS)
        take_settings(job, details->edited);
    change_attempt(job, step, details);
    change_flags(job, step->changes);
    change_reason(job, step->reason, details->reason);
    if (step->changes & CHANGE_FINISH)
        job->latest.finished_at =
            details->finished_at ? MAX(details->finished_at, job->latest.started_at) : now;
    if (step->state == STATE_WAITING)
        job->latest.queued_at = 0;
    else if (step->state == STATE_QUEUED && !job->latest.queued_at)
        job->latest.queued_at = now;
    job->latest.state = step->state;
}
