#include "daemon/engine/why_resources.h"

#include <sys/param.h>

#include "daemon/engine/resources.h"
#include "daemon/engine/users.h"

#define HOLDERS_SHOWN 5

static void name_job(struct buffer *out, int64_t job, int64_t user, int64_t viewer)
{
    if (viewer == ANY_USER || viewer == user)
        buffer_printf(out, "job %lld", (long long)job);
    else
        buffer_printf(out, "a job of %s", users_name(user));
}

static void name_holders(struct buffer *out, int64_t resource, int64_t viewer)
{
    long long count = 0;
    const struct holding *holding;
    TAILQ_FOREACH (holding, &ledger->holdings, link) {
        const int64_t amount = need_amount(&holding->need, resource);
        if (!amount || ++count > HOLDERS_SHOWN)
            continue;
        buffer_printf(out, "%s", count == 1 ? "; " : ", ");
        name_job(out, holding->job, holding->user, viewer);
        buffer_printf(out, " holds ");
        resources_describe(out, resource, amount);
    }
    if (count > HOLDERS_SHOWN)
        buffer_printf(out, ", and %lld more hold some", count - HOLDERS_SHOWN);
}

static void name_queued(struct buffer *out, int64_t id, int64_t viewer)
{
    AUTO_JOB struct job job = {0};
    store_job_load(engine->store, id, &job);
    name_job(out, id, job.uid, viewer);
}

static void explain_lack(const struct job *job, const struct need *need, int64_t resource,
                         struct explanation *why)
{
    const int64_t left = MAX(ledger_free(ledger, need, resource), 0);
    int64_t at;
    if (left >= need_amount(need, resource)) {
        buffer_printf(&why->reason, ", and what is free is spread over too many cards");
    } else {
        buffer_printf(&why->reason, ", with ");
        resources_describe(&why->reason, resource, left);
        buffer_printf(&why->reason, " free");
    }
    if (left < ledger->total[resource] - ledger->held[resource])
        buffer_printf(&why->reason, ", given what is really in use");
    if (!reservations_find(ledger, job->id, &at))
        buffer_printf(&why->advice, "it starts when enough is free");
    else if (at == NEVER_ENDS)
        buffer_printf(&why->advice, "it has a reservation, so no later job can delay it");
    else
        buffer_printf(&why->advice, "it has a reservation, and by the others' timeouts fits at %s",
                      time_format(at).text);
    buffer_printf(&why->advice, "; `poolctl resources` shows who holds what");
}

static void explain_need(const struct job *job, const struct need *need, struct obstacle obstacle,
                         int64_t viewer, struct explanation *why)
{
    const int64_t never = ledger_never_has(ledger, need);
    const int64_t resource = never != NO_RESOURCE ? never : obstacle.resource;
    why->resource = resources_name(resource);
    buffer_printf(&why->reason, ", and needs ");
    resources_describe(&why->reason, resource, need_amount(need, resource));
    if (never != NO_RESOURCE) {
        buffer_printf(&why->reason, ", but the daemon now has only ");
        resources_describe(&why->reason, resource, ledger->total[resource]);
        buffer_printf(&why->advice, "raise that under `resources` and reload, or have the job ask "
                                    "for less with `poolctl set`");
        return;
    }
    if (obstacle.reserved_by) {
        buffer_printf(&why->reason, ", but what is free is reserved for ");
        name_queued(&why->reason, obstacle.reserved_by, viewer);
        buffer_printf(&why->advice, "a job passes that one only if it cannot delay it, as when its "
                                    "--timeout runs out before those of the running jobs");
    } else {
        explain_lack(job, need, resource, why);
    }
    name_holders(&why->reason, resource, viewer);
}

void why_explain_resources(const struct job *job, int64_t viewer, struct explanation *why)
{
    const struct dispatcher *queue = pools_of_job(job)->core.dispatcher;
    const struct ticket ticket = dispatcher_seniority(queue, job_ticket(job));
    const struct need *need = dispatcher_need(queue, job_ticket(job));
    const struct obstacle obstacle =
        need ? reservations_obstacle(ledger, ticket, need) : (struct obstacle){NO_RESOURCE, 0};
    const int64_t kept_for = reservations_worker_kept_for(ledger, queue, ticket);
    if (need && obstacle.resource != NO_RESOURCE) {
        explain_need(job, need, obstacle, viewer, why);
    } else if (kept_for) {
        buffer_printf(&why->reason, ", whose last free worker is kept for ");
        name_queued(&why->reason, kept_for, viewer);
        buffer_printf(&why->reason, ", which waits for resources");
    } else {
        buffer_printf(&why->reason, ", behind jobs with over %d different needs that do not fit",
                      DISPATCHER_SHAPES_TRIED);
    }
}

bool why_resources_keep_back(const struct job *job)
{
    const struct dispatcher *queue = pools_of_job(job)->core.dispatcher;
    const struct need *need = dispatcher_need(queue, job_ticket(job));
    const struct ticket ticket = dispatcher_seniority(queue, job_ticket(job));
    return need && reservations_obstacle(ledger, ticket, need).resource != NO_RESOURCE;
}
