#include "daemon/engine/amend.h"

#include "daemon/engine/dependencies.h"
#include "daemon/engine/jobs.h"
#include "daemon/engine/submit.h"
#include "daemon/engine/users.h"

/* A skipped job keeps its hold for when it is revived. */
static enum amendment set_hold_of_skipped(struct engine *engine, struct job *job, bool hold)
{
    job->spec.hold = hold;
    jobs_move(engine, job, STATE_SKIPPED);
    return AMEND_DONE;
}

enum amendment amend_hold(struct engine *engine, struct job *job)
{
    if (job_state(job) == STATE_SKIPPED)
        return set_hold_of_skipped(engine, job, true);
    if (job_state(job) >= STATE_RUNNING)
        return AMEND_NOT_APPLICABLE;
    jobs_withdraw(engine, job);
    job->spec.hold = true;
    jobs_review(engine, job);
    return AMEND_DONE;
}

enum amendment amend_release(struct engine *engine, struct job *job)
{
    if (job_state(job) == STATE_SKIPPED && job->spec.hold)
        return set_hold_of_skipped(engine, job, false);
    if (job_state(job) != STATE_WAITING || !job->spec.hold)
        return AMEND_NOT_APPLICABLE;
    job->spec.hold = false;
    jobs_review(engine, job);
    return AMEND_DONE;
}

static enum amendment refuse(const struct job *job, struct error *error)
{
    error_prefix(error, "job %lld: ", (long long)job->id);
    return AMEND_REFUSED;
}

static bool pool_takes(struct engine *engine, const char *name, int64_t uid,
                       const struct job_spec *spec, struct error *error)
{
    const struct hosted_pool *pool = pools_require(engine, name, error);
    return pool && users_check_allowed(engine, uid, pool, error) &&
           submit_check_pool(pool, spec, error) &&
           (pool->core.door == DOOR_OPEN ||
            error_set(error, ERROR_REJECTED, "pool %s is shut down", name));
}

enum amendment amend_retry(struct engine *engine, struct job *job, struct error *error)
{
    if (!state_is_final(job_state(job)))
        return AMEND_NOT_APPLICABLE;
    if (!pool_takes(engine, buffer_text(&job->spec.pool), job->uid, &(struct job_spec){0}, error) ||
        !submit_check_room(engine, job->uid, error))
        return refuse(job, error);
    dependencies_refresh(engine, job);
    if (job->broken_edges) {
        store_job_update(engine->store, job);
        const long long pruned = dependencies_pruned_failure(engine, job->id);
        if (pruned)
            error_set(error, ERROR_REJECTED,
                      "it needed the success of job %lld, which is pruned; submit it anew", pruned);
        else
            error_set(error, ERROR_REJECTED,
                      "a job that it depends on did not succeed; retry that one");
        return refuse(job, error);
    }
    job->retries_used = 0;
    jobs_revive(engine, job);
    return AMEND_DONE;
}

enum amendment amend_set(struct engine *engine, struct job *job, const struct job_spec *changes,
                         struct error *error)
{
    if (job_state(job) >= STATE_RUNNING)
        return AMEND_NOT_APPLICABLE;
    const bool moves =
        field_given(changes, JOB_POOL) && strcmp(changes->pool.data, job->spec.pool.data) != 0;
    if (moves ? !pool_takes(engine, changes->pool.data, job->uid, changes, error)
              : !submit_check_pool(pools_of_job(engine, job), changes, error))
        return refuse(job, error);
    jobs_withdraw(engine, job);
    jobs_count(engine, job, -1);
    if (moves)
        buffer_set_text(&job->spec.pool, changes->pool.data);
    struct hosted_pool *pool = pools_of_job(engine, job);
    if (field_given(changes, JOB_PRIORITY) || pool->settings.queue != QUEUE_PRIORITY)
        job->spec.priority = changes->priority;
    jobs_count(engine, job, 1);
    if (moves || job_state(job) == STATE_WAITING) {
        store_job_update(engine->store, job); /* sweeps judge it by its row */
        jobs_review(engine, job);
    } else {
        jobs_move(engine, job, STATE_QUEUED);
        queue_add(&pool->core.queue, job_ticket(job), job->evictable);
    }
    return AMEND_DONE;
}
