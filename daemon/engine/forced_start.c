#include "daemon/engine/forced_start.h"

#include "daemon/engine/batch_limits.h"
#include "daemon/engine/dispatch.h"
#include "daemon/engine/jobs.h"
#include "daemon/engine/resources.h"
#include "daemon/engine/users.h"
#include "daemon/engine/workers.h"

/* The limit that keeps the job back, or NULL. A bulk change is none: this may be it. */
static const char *limit_for(const struct job *job, const struct pool *pool,
                             const struct need *need)
{
    const enum wait_reason reason = pool_obstacle(pool, job_ticket(job), need);
    if (job_state(job) == STATE_WAITING && batch_limits_hold_back(job))
        return "its batch's limit";
    if (reason == WAIT_NONE || reason == WAIT_BULK_CHANGE)
        return NULL;
    return reason == WAIT_PAUSED      ? "its pool's pause"
           : reason == WAIT_RESOURCES ? "the resources that are free"
           : reason == WAIT_CEILING   ? "its pool's ceilings.running_per_user"
           : reason >= WAIT_RATE      ? "its pool's rate or start_when"
                                      : "its pool's size";
}

static bool explain_trouble(const struct hosted_pool *pool, struct error *error)
{
    const char *trouble = pools_trouble(pool);
    return error_set(error, ERROR_REJECTED, "%s",
                     trouble                                  ? trouble
                     : pool->core.frozen                      ? "the daemon is stopping"
                     : pool->core.workers >= POOL_MAX_WORKERS ? "its pool can have no more workers"
                                                              : "the GPUs that it needs are taken");
}

static bool start(struct job *job, int64_t actor, struct error *error)
{
    struct hosted_pool *pool = pools_of_job(job);
    struct need room;
    const struct need *need = resources_need_of(job, &pool->settings, &room);
    const struct pool_action action = pool_force(&pool->core, job_ticket(job), need, engine_now());
    if (job->pending_edges || job->broken_edges)
        return error_set(error, ERROR_REJECTED,
                         "it waits for other jobs; `poolctl set %lld --unset after,after_any` ends "
                         "that",
                         (long long)job->id);
    if (!action.kind)
        return explain_trouble(pool, error);
    const char *limit = users_is_owner(actor) ? NULL : limit_for(job, &pool->core, need);
    if (limit)
        return error_set(error, ERROR_CEILING, "only root may start a job past %s", limit);
    if (!jobs_apply(job, EVENT_FORCE, NULL))
        return error_set(error, ERROR_REJECTED, "it is about to be held or cancelled");
    dispatch_action(pool, action);
    return workers_of_job(job->id) || explain_trouble(pool, error);
}

/* A worker that has just become free is no room: it goes to whoever has the next turn. */
static bool has_its_turn(struct job *job)
{
    dispatch_all(false);
    return store_job_load(engine->store, job->id, job) && job_state(job) >= STATE_RUNNING;
}

bool forced_start(struct job *job, int64_t actor, struct error *error)
{
    if (!users_is_owner(actor) && has_its_turn(job))
        return true;
    return start(job, actor, error) || error_prefix(error, "job %lld: ", (long long)job->id);
}
