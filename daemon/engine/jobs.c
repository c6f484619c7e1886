#include "daemon/engine/jobs.h"

#include "common/clock.h"
#include "common/log_files.h"
#include "daemon/engine/batches.h"
#include "daemon/engine/callers.h"
#include "daemon/engine/dependencies.h"
#include "daemon/engine/pools.h"
#include "daemon/engine/workers.h"

static struct user_load *load_of(struct job_counts *counts, int64_t uid)
{
    for (size_t i = 0; i < counts->user_count; i++)
        if (counts->users[i].uid == uid)
            return &counts->users[i];
    counts->users = xreallocarray(counts->users, counts->user_count + 1, sizeof(*counts->users));
    counts->users[counts->user_count] = (struct user_load){.uid = uid};
    return &counts->users[counts->user_count++];
}

int64_t jobs_unfinished_of(struct engine *engine, int64_t uid)
{
    return load_of(&engine->counts, uid)->unfinished;
}

void jobs_count(struct engine *engine, const struct job *job, int64_t change)
{
    if (state_is_final(job_state(job))) {
        engine->counts.finished += change;
        return;
    }
    engine->counts.unfinished += change;
    load_of(&engine->counts, job->uid)->unfinished += change;
    if (job_state(job) == STATE_WAITING)
        pools_of_job(engine, job)->core.waiting += change;
    else if (job_state(job) == STATE_QUEUED)
        batch_limits_count_queued(engine, job, change);
}

static void announce(struct engine *engine, const struct job *job, enum job_state from)
{
    const bool was_unfinished = !state_is_final(from), unfinished = !state_is_final(job_state(job));
    batches_note_move(engine, job, from);
    if (job->watched && was_unfinished != unfinished)
        dependencies_unsettle(engine, job->id);
    engine->counts.arrivals += unfinished && !was_unfinished && job_has_edges(job);
    if (!unfinished)
        retention_note_end(engine);
    watches_notify(&engine->watches, job, from);
}

void jobs_add(struct engine *engine, struct job *job)
{
    job->latest.queued_at = job_state(job) == STATE_QUEUED ? job->submitted_at : 0;
    store_job_insert(engine->store, job);
    jobs_count(engine, job, 1);
    announce(engine, job, STATE_COUNT);
    if (job_state(job) == STATE_WAITING && job->broken_edges)
        jobs_review(engine, job);
    else if (job_state(job) == STATE_WAITING)
        jobs_file(engine, job);
}

void jobs_move(struct engine *engine, struct job *job, enum job_state to)
{
    const enum job_state from = job_state(job);
    jobs_count(engine, job, -1);
    job->latest.state = to;
    if (to == STATE_WAITING)
        job->latest.queued_at = 0;
    else if (to == STATE_QUEUED && !job->latest.queued_at)
        job->latest.queued_at = clock_wall_ms();
    jobs_count(engine, job, 1);
    store_job_update(engine->store, job);
    announce(engine, job, from);
}

void jobs_begin_attempt(const struct engine *engine, struct job *job)
{
    const int64_t queued_at = job->latest.queued_at;
    attempt_clear(&job->latest);
    job->latest.number++;
    job->latest.queued_at = queued_at;
    job->latest.started_at = clock_wall_ms();
    job->boot = engine->boot;
}

void jobs_finish(struct engine *engine, struct job *job, enum job_state state, const char *reason)
{
    /* A skipped job may be revived without its user's doing, and then keeps to its terms. */
    if (state != STATE_SKIPPED)
        job->due_at = job->due_boot = job->spec.hold = 0;
    job->latest.finished_at = clock_wall_ms();
    buffer_set_text(&job->latest.reason, reason);
    jobs_move(engine, job, state);
}

bool jobs_is_ready(const struct job *job)
{
    return !job->due_at && !job->spec.hold && !job->pending_edges;
}

bool jobs_must_wait(struct engine *engine, const struct job *job)
{
    return !jobs_is_ready(job) || batch_limits_hold_back(engine, job);
}

void jobs_file(struct engine *engine, const struct job *job)
{
    /* One with a broken edge was left for a sweep that a crash ended, and is yet to be skipped. */
    if (jobs_is_ready(job) || job->broken_edges)
        batch_limits_file(engine, job);
    else
        delays_add(engine, job);
}

void jobs_withdraw(struct engine *engine, const struct job *job)
{
    if (job_state(job) == STATE_QUEUED)
        queue_remove(&pools_of_job(engine, job)->core.queue, job_ticket(job));
    delays_remove(engine, job);
    batch_limits_unfile(engine, job);
}

static void skip(struct engine *engine, struct job *job)
{
    struct edge_list broken = {0};
    AUTO_BUFFER struct buffer reason = {0};
    store_edges_to(engine->store, job->id, 1U << EDGE_BROKEN, 1, &broken);
    dependencies_name(engine, broken.count ? broken.items[0].parent : 0, &reason);
    buffer_printf(&reason, ", which it depends on, did not succeed");
    edge_list_free(&broken);
    jobs_finish(engine, job, STATE_SKIPPED, reason.data);
}

void jobs_review(struct engine *engine, struct job *job)
{
    struct pool *pool = &pools_of_job(engine, job)->core;
    delays_remove(engine, job);
    batch_limits_unfile(engine, job);
    job->evictable = false;
    if (pool->door == DOOR_STOP) {
        jobs_finish(engine, job, STATE_CANCELLED, "its pool was shut down");
    } else if (job_state(job) == STATE_WAITING && sweep_bars(engine, job->id)) {
        store_job_update(engine->store, job);
    } else if (job->broken_edges) {
        skip(engine, job);
    } else if (jobs_must_wait(engine, job)) {
        jobs_move(engine, job, STATE_WAITING);
        jobs_file(engine, job);
    } else {
        buffer_free(&job->latest.reason);
        jobs_move(engine, job, STATE_QUEUED);
        pool_admit(pool, job_ticket(job), engine_now(engine));
    }
}

void jobs_revive(struct engine *engine, struct job *job)
{
    if (job->latest.started_at)
        store_attempt_keep(engine->store, job);
    attempt_clear(&job->latest);
    jobs_move(engine, job, STATE_WAITING);
    jobs_review(engine, job);
}

static enum job_state state_after(const struct outcome *outcome)
{
    switch ((enum ending)outcome->ending) {
    case ENDING_NATURAL:
        return outcome->exit_code == 0 ? STATE_SUCCEEDED : STATE_FAILED;
    case ENDING_NOT_RUN:
        return STATE_FAILED;
    case ENDING_TIMED_OUT:
        return STATE_TIMED_OUT;
    case ENDING_CANCELLED:
        return STATE_CANCELLED;
    case ENDING_INTERRUPTED:
        return STATE_INTERRUPTED;
    case ENDING_LOST:
        break;
    }
    return STATE_LOST;
}

/* A running job's reason is why it was told to stop. That stands only if the stop is what ended it.
 */
static void record_outcome(struct job *job, const struct outcome *outcome)
{
    struct attempt *attempt = &job->latest;
    if (!job->stop || outcome->ending != job->stop)
        buffer_set_text(&attempt->reason, outcome->reason);
    const int64_t finished_at = outcome->finished_at ? outcome->finished_at : clock_wall_ms();
    attempt->finished_at = finished_at > attempt->started_at ? finished_at : attempt->started_at;
    attempt->exit_code = outcome->exit_code;
    attempt->signal = outcome->signal;
    attempt->cpu_us = outcome->measured ? outcome->cpu_us : -1;
    attempt->max_rss_bytes = outcome->measured ? outcome->max_rss_bytes : -1;
    memcpy(attempt->streams, outcome->streams, sizeof(attempt->streams));
}

static void leave_executor(struct job *job)
{
    job->backend = job->serial = job->caller_pid = job->caller_ticks = job->stop = job->boot = 0;
}

static void retry(struct engine *engine, struct job *job, enum job_state ended, bool free_of_cost)
{
    struct job past = *job;
    past.latest.state = ended;
    store_attempt_keep(engine->store, &past);
    attempt_clear(&job->latest);
    if (!free_of_cost) {
        delays_set(engine, job, retry_backoff(job->spec.retry_delay, job->retries_used++));
        buffer_printf(
            &job->latest.reason, "attempt %lld ended as %s; retry %lld of %lld is due at %s",
            (long long)job->latest.number, state_name(ended), (long long)job->retries_used,
            (long long)job->spec.retries, time_format(job->due_at).text);
    }
    jobs_review(engine, job);
}

/* Whether a stop or a reboot is what killed the worker of a lost job. */
static bool lost_in_stop(const struct engine *engine, const struct job *job)
{
    return job->boot != engine->boot || engine->phase == PHASE_STOPPING ||
           engine->predecessor.stopping || engine->predecessor.other_pids;
}

void jobs_end_attempt(struct engine *engine, struct job *job, const struct outcome *outcome)
{
    const enum job_state state = state_after(outcome);
    const bool cancelled = job->stop == ENDING_CANCELLED;
    const bool cut_short =
        state == STATE_INTERRUPTED || (state == STATE_LOST && lost_in_stop(engine, job));
    const bool requeued = cut_short && job->spec.requeue;
    const bool retried = state_is_retried(state) && job->retries_used < job->spec.retries &&
                         !batches_is_halted(store_batch(engine->store, job->batch));
    record_outcome(job, outcome);
    stats_note_end(&pools_of_job(engine, job)->stats, &job->latest, state);
    leave_executor(job);
    if (!cancelled && (requeued || retried))
        retry(engine, job, state, requeued);
    else
        jobs_move(engine, job, state);
    if (state_is_retried(job_state(job)))
        batches_check_halt(engine, job->batch);
}

void jobs_disown(struct engine *engine, struct job *job)
{
    for (enum stream stream = 0; stream < STREAM_COUNT; stream++)
        job->latest.streams[stream].kept =
            log_file_size((struct log_name){job->id, job->latest.number, stream});
    leave_executor(job);
    jobs_finish(engine, job, STATE_LOST,
                "this state folder is a copy, made while the job ran; it was left to the original");
}

void jobs_undo_attempt(struct engine *engine, struct job *job)
{
    const bool cancelled = job->stop == ENDING_CANCELLED;
    AUTO_FREE char *reason = xstrdup(buffer_text(&job->latest.reason));
    leave_executor(job);
    attempt_clear(&job->latest);
    job->latest.number--;
    if (cancelled) {
        jobs_finish(engine, job, STATE_CANCELLED, reason);
        return;
    }
    job->evictable = false;
    jobs_move(engine, job, STATE_QUEUED);
    queue_add(&pools_of_job(engine, job)->core.queue, job_ticket(job), false);
}

bool jobs_stop(struct engine *engine, struct job *job, enum ending ending, const char *reason)
{
    if (job_state(job) != STATE_RUNNING)
        return false;
    if (job->stop == ENDING_CANCELLED || job->stop == ending)
        return true;
    job->stop = ending;
    buffer_set_text(&job->latest.reason, reason);
    jobs_move(engine, job, STATE_RUNNING);
    workers_stop(engine, job);
    return true;
}

bool jobs_cancel(struct engine *engine, struct job *job, const char *reason)
{
    /* A skipped job is cancelled too, or a retry of what it depends on would run it. */
    if (job_state(job) >= STATE_RUNNING && job_state(job) != STATE_SKIPPED)
        return jobs_stop(engine, job, ENDING_CANCELLED, reason);
    jobs_withdraw(engine, job);
    jobs_finish(engine, job, STATE_CANCELLED, reason);
    return true;
}

bool jobs_signal(struct engine *engine, const struct job *job, int number)
{
    if (job_state(job) != STATE_RUNNING)
        return false;
    if (job->caller_pid)
        callers_signal(engine, job, number);
    else
        workers_signal(engine, job, number);
    return true;
}
