#include "daemon/engine/dispatch.h"

#include "common/clock.h"
#include "daemon/engine/ahead.h"
#include "daemon/engine/context.h"
#include "daemon/engine/fairness.h"
#include "daemon/engine/job_slots.h"
#include "daemon/engine/jobs.h"
#include "daemon/engine/resources.h"
#include "daemon/engine/workers.h"
#include <stdlib.h>

static struct pool_worker *add_worker(struct hosted_pool *pool)
{
    struct pool_worker *worker = workers_spawn(pool);
    if (worker)
        pool_add_worker(&pool->core, worker, engine_now());
    else
        pool_spawn_failed(&pool->core, engine_now());
    return worker;
}

static void start(struct hosted_pool *pool, struct pool_action action)
{
    action.worker = action.worker ? action.worker : add_worker(pool);
    if (!action.worker)
        return;
    pool_started(&pool->core, &action);
    AUTO_JOB struct job job = {0};
    if (!store_job_load(engine->store, action.ticket.id, &job))
        return;
    struct event_details details = {.worker = action.worker,
                                    .started_at = clock_wall_ms(),
                                    .job_slot = job_slots_choose(&job, action.worker->slot),
                                    .cards = action.cards};
    details.ahead = ahead_start(pool, &action, details.started_at, details.job_slot);
    jobs_apply(&job, EVENT_START, &details);
}

void dispatch_action(struct hosted_pool *pool, struct pool_action action)
{
    if (action.kind == ACTION_START)
        start(pool, action);
    else if (action.kind == ACTION_SPAWN)
        add_worker(pool);
    else if (action.kind == ACTION_RETIRE)
        workers_dismiss(action.worker);
}

void dispatch_sponsored(const struct job *job, const int64_t *waiting, size_t count)
{
    struct hosted_pool *pool = pools_of_job(job);
    AUTO_FREE const struct holding **holders = xcalloc(count, sizeof(void *));
    struct pool_worker *lender = NULL;
    size_t held = 0;
    for (size_t i = 0; i < count; i++) {
        struct pool_worker *worker = workers_of_job(waiting[i]);
        lender = worker && workers_pool(worker) == pool ? worker : lender;
        holders[held] = ledger_find(ledger, waiting[i]);
        held += holders[held] != NULL;
    }
    dispatch_action(pool, pool_sponsor(&pool->core, job_ticket(job), holders, held, lender));
    struct holding *started = ledger_find(ledger, job->id);
    if (started)
        started->sponsored = true;
}

void dispatch_pool(struct hosted_pool *pool)
{
    ledger->now = clock_wall_ms();
    fairness_review(pool);
    for (struct pool_action action; (action = pool_next(&pool->core, engine_now())).kind;)
        dispatch_action(pool, action);
}

/* Jobs start first, so that a worker does not retire with work waiting for it. A start in one pool
 * may end a reservation that kept back the jobs of another. */
void dispatch_all(bool expire)
{
    struct hosted_pool *pool;
    for (int64_t seen = -1; seen != ledger->changes;) {
        seen = ledger->changes;
        POOLS_FOREACH (pool)
            dispatch_pool(pool);
    }
    POOLS_FOREACH (pool) {
        if (expire && pool_deadline(&pool->core) <= engine_now()) {
            pool_expire_idle(&pool->core, engine_now());
            dispatch_pool(pool);
        }
    }
}
