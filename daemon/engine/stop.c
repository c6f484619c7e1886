#include "daemon/engine/stop.h"

#include "common/log.h"
#include "daemon/engine/attempts.h"
#include "daemon/engine/callers.h"
#include "daemon/engine/high_water.h"
#include "daemon/engine/job_counts.h"
#include "daemon/engine/job_ids.h"
#include "daemon/engine/jobs.h"
#include "daemon/engine/launcher.h"
#include "daemon/engine/notice_queue.h"
#include "daemon/engine/pools.h"
#include "daemon/engine/predecessor.h"
#include "daemon/engine/task.h"

/* Beyond its kill_grace and hook, how long a job that was told to end is waited for. */
#define PATIENCE 5000

/* How long notices are waited for after that. The next daemon sends the rest. */
#define NOTICE_PATIENCE 5000

static uv_timer_t timer;
static bool out_of_patience;
static int64_t notices_until;

static void on_out_of_patience(UNUSED uv_timer_t *fired)
{
    log_warning("some jobs have not reported their end; the next daemon will settle them");
    out_of_patience = true;
}

static void interrupt(int64_t id)
{
    static const struct event_details details = {
        .reason = "the daemon was stopped, and stop_grace ran out"};
    AUTO_JOB struct job job = {0};
    if (!store_job_load(engine->store, id, &job))
        return;
    jobs_apply(&job, EVENT_INTERRUPT, &details);
    const int64_t wait = launcher_stop_time(pools_of_job(&job), &job) + PATIENCE;
    if (!uv_is_active((uv_handle_t *)&timer) || (uint64_t)wait > uv_timer_get_due_in(&timer))
        timer_start(&timer, on_out_of_patience, wait);
}

static void on_grace_over(UNUSED uv_timer_t *fired)
{
    const struct hosted_pool *pool;
    const struct pool_worker *worker;
    POOLS_FOREACH (pool)
        TAILQ_FOREACH (worker, &pool->core.busy, link)
            interrupt(worker->job);
    for (int64_t id = 0; (id = callers_job_after(id));)
        interrupt(id);
}

void stop_begin(enum phase phase)
{
    if (phase <= engine->phase)
        return;
    attempts_collect();
    context_set_phase(phase);
    out_of_patience = false;
    notices_until = 0;
    if (phase >= PHASE_STOPPING)
        pools_update_frozen();
    if (phase == PHASE_STOPPING) {
        predecessor_note_stopping(job_counts->unfinished > 0);
        log_info("stopping: running jobs have %s to end",
                 duration_format(engine->config->daemon.stop_grace).text);
        timer_start(&timer, on_grace_over, engine->config->daemon.stop_grace);
    }
}

void stop_hurry(void)
{
    timer_start(&timer, on_grace_over, 0);
}

static bool has_work(void)
{
    const struct hosted_pool *pool;
    POOLS_FOREACH (pool) {
        const bool will_start = !pool->core.frozen && !pool->core.paused;
        if (pool->core.running > 0 || (will_start && pool_queued(&pool->core) > 0))
            return true;
    }
    return callers_job_after(0) || (engine->phase == PHASE_DRAINING && tasks_pending());
}

static bool awaits_notices(void)
{
    static uv_timer_t wake;
    if (!notice_queue_is_busy())
        return false;
    notices_until = notices_until ? notices_until : engine_now() + NOTICE_PATIENCE;
    if (engine_now() >= notices_until)
        return false;
    timer_start(&wake, NULL, notices_until - engine_now());
    return true;
}

bool stop_is_due(bool (*may_exit)(void))
{
    if (engine->phase == PHASE_RUNNING || engine->phase >= PHASE_LEAVING)
        return engine->phase != PHASE_RUNNING;
    if (engine->failure && engine->phase == PHASE_STOPPING) {
        log_warning("the database cannot be written, so running jobs are left to the next daemon");
        return true;
    }
    if (engine->failure || (has_work() && !out_of_patience))
        return false;
    context_set_phase(PHASE_STOPPING);
    pools_update_frozen();
    if (awaits_notices() || !may_exit())
        return false;
    job_ids_release();
    high_water_forget_missing();
    predecessor_note_stopping(out_of_patience);
    return true;
}
