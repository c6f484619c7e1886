#include "daemon/engine/attempts.h"

#include "common/fault.h"
#include "common/log.h"
#include "daemon/engine/ahead.h"
#include "daemon/engine/callers.h"
#include "daemon/engine/context.h"
#include "daemon/engine/jobs.h"
#include "daemon/engine/predecessor.h"
#include "daemon/engine/put_back.h"
#include "daemon/engine/workers.h"

#define FAILURE_STANDS_MS 5000

static void leave_to_original(struct job *job)
{
    const struct event_details details = {
        .reason =
            "this state folder is a copy, made while the job ran; it was left to the original",
        .finished_at = predecessor->backed_up_at};
    jobs_apply(job, EVENT_DISOWN, &details);
}

static void note_placement(int64_t id, const struct placement *placement)
{
    AUTO_JOB struct job job = {0};
    if (!store_job_load(engine->store, id, &job))
        return;
    job.latest.backend_id = placement->id;
    if (placement->started_at)
        buffer_set_text(&job.latest.node, placement->node);
    if (placement->started_at > job.latest.started_at) /* a node's clock may be behind */
        job.latest.started_at = placement->started_at;
    store_job_update(engine->store, &job);
}

/* The one recovery, for start-up and for a worker's death alike. */
static enum recovery investigate(struct pool_worker *worker, struct job *job, bool superseded)
{
    struct outcome outcome;
    enum recovery found = workers_recover(worker, job, superseded, &outcome);
    if (found == RECOVERY_NOT_STARTED && predecessor->forgotten) {
        found = RECOVERY_ENDED;
        outcome = (struct outcome){.ending = ENDING_LOST,
                                   .exit_code = -1,
                                   .reason = "the database was damaged, and lacks its result"};
    }
    if (found == RECOVERY_FOREIGN)
        leave_to_original(job);
    else if (found == RECOVERY_ENDED)
        jobs_apply(job, EVENT_END, &(struct event_details){.outcome = &outcome});
    else if (found == RECOVERY_NOT_STARTED)
        jobs_apply(job, EVENT_NOT_STARTED, NULL);
    else if (job->stop)
        workers_stop(job);
    else
        workers_adjust(job); /* a crash may have come between the commit and the message */
    return found;
}

static void remove_worker(struct hosted_pool *pool, struct pool_worker *worker, bool ran)
{
    pool_worker_died(&pool->core, worker, ran, engine_now());
    workers_dismiss(worker);
}

static void end_job(const struct hosted_pool *pool, int64_t id, const struct outcome *outcome)
{
    AUTO_JOB struct job job = {0};
    fault_point("heard-end");
    if (!store_job_load(engine->store, id, &job))
        return;
    ahead_note_end(pool, &job, outcome->finished_at);
    struct outcome cancelled;
    if (outcome->ending == ENDING_PUT_BACK && job.stop == ENDING_CANCELLED) {
        cancelled = *outcome;
        cancelled.ending = ENDING_CANCELLED;
        outcome = &cancelled;
    }
    jobs_apply(&job, EVENT_END, &(struct event_details){.outcome = outcome});
}

/* The pool was steady when the job was offered, and has not changed since. */
static void note_claim(struct hosted_pool *pool, const struct worker_report *report)
{
    struct pool_worker *worker = report->worker;
    AUTO_JOB struct job job = {0};
    end_job(pool, worker->job, &report->outcome);
    pool_job_ended(&pool->core, worker, engine_now());
    ahead_forget(pool, report->claimed);
    if (!store_job_load(engine->store, report->claimed, &job))
        return;
    pool_started(&pool->core,
                 &(struct pool_action){ACTION_START, job_ticket(&job), .worker = worker});
    jobs_apply(&job, EVENT_CLAIM,
               &(struct event_details){
                   .worker = worker, .started_at = report->claimed_at, .job_slot = worker->slot});
}

static void note_end(struct hosted_pool *pool, struct pool_worker *worker,
                     const struct outcome *outcome)
{
    end_job(pool, worker->job, outcome);
    if (workers_reuse(worker))
        pool_job_ended(&pool->core, worker, engine_now());
    else
        remove_worker(pool, worker, true);
}

/* `why` is NULL if it died, and empty if nothing is amiss. */
static void note_gone(struct hosted_pool *pool, struct pool_worker *worker, const char *why)
{
    AUTO_JOB struct job job = {0};
    const bool busy = worker->job && store_job_load(engine->store, worker->job, &job);
    const enum recovery found = busy ? investigate(worker, &job, false) : RECOVERY_NOT_STARTED;
    if (found == RECOVERY_ALIVE)
        return;
    if (!why)
        log_warning("pool %s: worker %u is gone", pool->name, worker->slot);
    else if (*why && !pool->core.spawning.refused)
        log_warning("pool %s: %s", pool->name, why);
    AUTO_FREE char *death = xasprintf("worker %u %s", worker->slot, why ? "has ended" : "died");
    pools_set_trouble(pool, why && *why ? why : death);
    if (why && *why && pool->settings.backend != BACKEND_LOCAL)
        pool_set_refused(&pool->core, true, engine_now());
    remove_worker(pool, worker, found == RECOVERY_ENDED);
}

static bool has_sound_worker(const struct pool_workers *workers)
{
    const struct pool_worker *worker;
    TAILQ_FOREACH (worker, workers, link)
        if (!worker->starting && worker->span > 0)
            return true;
    return false;
}

/* A worker that has failed gets jobs, and so fails them, only if no other could run them. */
static void note_failure(struct hosted_pool *pool, struct pool_worker *worker, const char *why)
{
    if (!worker->job && (has_sound_worker(&pool->core.busy) || has_sound_worker(&pool->core.idle)))
        note_gone(pool, worker, why);
    else
        pool_worker_ready(&pool->core, worker, engine_now() + FAILURE_STANDS_MS, 0, engine_now());
}

/* A worker that had its place already says nothing of whether there is one for another. */
static void note_placed(struct hosted_pool *pool, const struct worker_report *report)
{
    if (!report->worker->completed && !report->placement.started_at)
        pool_set_refused(&pool->core, false, engine_now());
    if (report->worker->job)
        note_placement(report->worker->job, &report->placement);
}

static void note_report(const struct worker_report *report)
{
    struct pool_worker *worker = report->worker;
    struct hosted_pool *pool = workers_pool(worker);
    if (report->kind == REPORT_PLACED)
        note_placed(pool, report);
    else if (report->kind == REPORT_READY && !worker->removed)
        pool_worker_ready(&pool->core, worker, report->ready.ends_at, report->ready.span,
                          engine_now());
    else if (report->kind == REPORT_FAILED && !worker->removed)
        note_failure(pool, worker, report->outcome.reason);
    else if (report->kind == REPORT_MEASURED && worker->job)
        put_back_note_memory(worker->job, report->memory);
    else if (report->kind == REPORT_ENDED && worker->job)
        note_end(pool, worker, &report->outcome);
    else if (report->kind == REPORT_CLAIMED && worker->job)
        note_claim(pool, report);
    else if (report->kind >= REPORT_GONE && !worker->removed)
        note_gone(pool, worker, report->kind == REPORT_LEFT ? report->outcome.reason : NULL);
}

static bool note_reports(void)
{
    const bool any = workers_have_reports();
    for (struct worker_report report; workers_take_report(&report);)
        note_report(&report);
    return any;
}

bool attempts_collect(void)
{
    static const struct outcome lost = {
        .ending = ENDING_LOST,
        .exit_code = -1,
        .reason = "the client that was running it ended without reporting",
    };
    bool any = false;
    /* Claims change nothing that an offer depends on, so workers may go on while they are applied.
     */
    if (!workers_have_reports()) {
        ahead_collect();
        any = note_reports();
    }
    ahead_withdraw();
    any |= note_reports();
    for (int64_t id; (id = callers_take_lost());)
        any |= jobs_apply_to(id, EVENT_END, &(struct event_details){.outcome = &lost});
    return any;
}

static void recover_worker(struct job *job, bool superseded)
{
    struct pool *pool = &pools_of_job(job)->core;
    struct pool_worker *worker = workers_restore(job);
    const enum recovery found = investigate(worker, job, superseded);
    pool->counters.completed += found == RECOVERY_ENDED;
    if (found == RECOVERY_ALIVE)
        pool_add_worker(pool, worker, engine_now());
    else
        workers_dismiss(worker);
}

void attempts_recover(struct job *job, bool superseded)
{
    if (!job->caller_pid)
        recover_worker(job, superseded);
    else if (predecessor->original)
        leave_to_original(job);
    else
        callers_recover(job);
}
