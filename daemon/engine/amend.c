#include "daemon/engine/amend.h"

#include "daemon/engine/batch_limits.h"
#include "daemon/engine/bulk_cancel.h"
#include "daemon/engine/ceilings.h"
#include "daemon/engine/dependencies.h"
#include "daemon/engine/jobs.h"
#include "daemon/engine/resources.h"
#include "daemon/engine/submit.h"
#include "daemon/engine/uploads.h"
#include "daemon/engine/users.h"
#include "daemon/engine/workers.h"
#include "daemon/store/batches.h"

bool amend_check_pool(const char *name, int64_t uid, const struct job_spec *spec,
                      struct error *error)
{
    const struct hosted_pool *pool = pools_require(name, error);
    return pool && users_check_allowed(uid, pool, error) && submit_check_pool(pool, spec, error) &&
           (!pool->core.shutdown || error_set(error, ERROR_REJECTED, "pool %s is shut down", name));
}

static bool check_dependencies(struct job *job, struct error *error)
{
    dependencies_refresh(job);
    if (!job->broken_edges)
        return true;
    jobs_apply(job, EVENT_DEPENDENCY, NULL);
    const long long pruned = dependencies_pruned_failure(job->id);
    if (pruned)
        return error_set(error, ERROR_REJECTED,
                         "it needed the success of job %lld, which is pruned; submit it anew",
                         pruned);
    return error_set(error, ERROR_REJECTED,
                     "a job that it depends on did not succeed; retry that one");
}

bool amend_check_changed(const struct job *job, int64_t actor, const struct job_spec *settings,
                         bool enters, struct error *error)
{
    struct job_spec changed = job->spec;
    fields_borrow(&job_fields, &changed, settings);
    const struct hosted_pool *pool = pools_find(changed.pool.data);
    struct job_spec asked = enters ? changed : *settings;
    field_clear_given(&asked, JOB_TIMEOUT);
    field_clear_given(&asked, JOB_MAX_OUTPUT);
    asked.leftovers = LEFTOVERS_KILL;
    asked.priority = pool->settings.queue == QUEUE_PRIORITY ? asked.priority : 0;
    return ceilings_check(actor, pool, &asked, error) &&
           resources_check(&changed, &(struct pool_settings){.backend = pool->settings.backend},
                           error);
}

bool amend_retry(struct job *job, int64_t actor, const struct job_spec *needs, struct error *error)
{
    if (!amend_check_pool(buffer_text(&job->spec.pool), job->uid, &(struct job_spec){0}, error) ||
        !amend_check_changed(job, actor, needs, true, error) ||
        !submit_check_room(job->uid, pools_of_job(job), error) ||
        !uploads_check_intact(job, error) || !check_dependencies(job, error))
        return error_prefix(error, "job %lld: ", (long long)job->id);
    fields_overlay(&job_fields, &job->spec, needs);
    return jobs_apply(job, EVENT_RETRY, NULL);
}

bool amend_check_later_end(const struct job *job, int64_t actor, struct error *error)
{
    const struct holding *holding = users_is_owner(actor) ? NULL : ledger_find(ledger, job->id);
    const struct ticket ticket =
        dispatcher_seniority(pools_of_job(job)->core.dispatcher, job_ticket(job));
    return !holding || !reservations_passed_by(ledger, ticket, &holding->need) ||
           error_set(error, ERROR_REJECTED,
                     "it has passed a job that waits for what it holds, so only root may put off "
                     "its end");
}

bool amend_pause(struct job *job, int64_t actor, struct error *error)
{
    if (!workers_check_adjustable(job, error) || !amend_check_later_end(job, actor, error))
        return error_prefix(error, "job %lld: ", (long long)job->id);
    return job->stop == ENDING_NATURAL && jobs_apply(job, EVENT_PAUSE, NULL);
}

void amend_batch(int64_t id, struct batch_rules rules)
{
    struct batch *batch = store_batch_edit(engine->store, id);
    if (!batch)
        return;
    const bool halts = rules.halt || rules.halt_percent;
    batch->limit = rules.limit ? rules.limit : batch->limit;
    batch->halt = halts ? rules.halt : batch->halt;
    batch->halt_percent = halts ? rules.halt_percent : batch->halt_percent;
    batch->rate = rules.rate == UNBOUNDED ? 0 : rules.rate ? rules.rate : batch->rate;
    batch_limits_recheck(id);
    if (halts)
        bulk_cancel_check_halt(id);
}

void amend_shut_down(struct hosted_pool *pool, bool now)
{
    const bool stopped = now || pool->core.shutdown == SHUTDOWN_NOW;
    pools_set_shutdown(pool, stopped ? SHUTDOWN_NOW : SHUTDOWN_ORDERLY);
    if (now)
        bulk_cancel_pool(pool);
}

bool amend_reopen(struct hosted_pool *pool, bool reset, struct error *error)
{
    if (!bulk_cancel_check_over(pool, error))
        return false;
    if (reset) {
        pools_reset_settings(pool);
        pools_set_paused(pool, false);
    }
    pools_set_shutdown(pool, SHUTDOWN_NONE);
    return true;
}
