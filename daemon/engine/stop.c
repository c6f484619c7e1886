#include "daemon/engine/stop.h"

#include "common/log.h"
#include "daemon/engine/callers.h"
#include "daemon/engine/jobs.h"
#include "daemon/engine/pools.h"
#include "daemon/engine/predecessor.h"
#include "daemon/engine/recovery.h"

/* Beyond its kill_grace and hook, how long a job that was told to end is waited for. */
#define PATIENCE 5000

static void on_out_of_patience(uv_timer_t *timer)
{
    struct engine *engine = timer->data;
    log_warning("some jobs have not reported their end; the next daemon will settle them");
    engine->out_of_patience = true;
}

static void interrupt(struct engine *engine, int64_t id)
{
    AUTO_JOB struct job job = {0};
    if (!store_job_load(engine->store, id, &job))
        return;
    jobs_stop(engine, &job, ENDING_INTERRUPTED, "the daemon was stopped, and stop_grace ran out");
    const struct pool_settings *settings = &pools_of_job(engine, &job)->settings;
    const uint64_t wait = (uint64_t)job.spec.kill_grace + PATIENCE +
                          (settings->hooks.after.length ? (uint64_t)settings->hooks.timeout : 0);
    if (!uv_is_active((uv_handle_t *)&engine->stop_timer) ||
        wait > uv_timer_get_due_in(&engine->stop_timer))
        uv_timer_start(&engine->stop_timer, on_out_of_patience, wait, 0);
}

static void on_grace_over(uv_timer_t *timer)
{
    struct engine *engine = timer->data;
    const struct hosted_pool *pool;
    const struct pool_worker *worker;
    TAILQ_FOREACH (pool, &engine->pools, link)
        TAILQ_FOREACH (worker, &pool->core.busy, link)
            interrupt(engine, worker->job);
    callers_each(engine, interrupt);
}

void stop_begin(struct engine *engine, enum phase phase)
{
    if (phase <= engine->phase)
        return;
    engine->phase = phase;
    if (phase >= PHASE_STOPPING)
        pools_update_holds(engine);
    if (phase == PHASE_STOPPING) {
        predecessor_note_stopping(engine, engine->counts.unfinished > 0);
        log_info("stopping: running jobs have %s to end",
                 duration_format(engine->config->daemon.stop_grace).text);
        uv_timer_start(&engine->stop_timer, on_grace_over,
                       (uint64_t)engine->config->daemon.stop_grace, 0);
    }
}

void stop_hurry(struct engine *engine)
{
    uv_timer_start(&engine->stop_timer, on_grace_over, 0, 0);
}

static bool has_work(const struct engine *engine)
{
    const struct hosted_pool *pool;
    TAILQ_FOREACH (pool, &engine->pools, link) {
        const bool will_start = !pool->core.held && !pool->core.paused;
        if (pool->core.running > 0 || (will_start && queue_length(&pool->core.queue) > 0))
            return true;
    }
    return !LIST_EMPTY(&engine->callers) ||
           (engine->phase == PHASE_DRAINING && tasks_pending(engine));
}

bool stop_is_due(struct engine *engine)
{
    if (engine->phase == PHASE_RUNNING || engine->phase >= PHASE_LEAVING)
        return engine->phase != PHASE_RUNNING;
    if (engine->failing.now && engine->phase == PHASE_STOPPING) {
        log_warning("the database cannot be written, so running jobs are left to the next daemon");
        return true;
    }
    if (engine->failing.now || (has_work(engine) && !engine->out_of_patience))
        return false;
    engine->phase = PHASE_STOPPING;
    pools_update_holds(engine);
    pools_settle(engine);
    if (!engine->hooks.may_exit(engine->hooks.context))
        return false;
    recovery_return_ids(engine);
    predecessor_note_stopping(engine, engine->out_of_patience);
    return true;
}
