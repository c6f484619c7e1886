/* resource.list and job.usage */
#include "common/json.h"
#include "daemon/api/handlers.h"
#include "daemon/api/record.h"
#include "daemon/engine/resources.h"
#include "daemon/engine/users.h"
#include "daemon/engine/workers.h"

static json_t *amount_of(int64_t resource, int64_t amount)
{
    return resource == RESOURCE_CPUS || resource == RESOURCE_GPUS ? json_seconds(amount)
                                                                  : json_integer(amount);
}

static json_t *ids_of(uint64_t cards)
{
    json_t *ids = json_array();
    for (; cards; cards &= cards - 1)
        json_array_append_new(ids, json_sentence(resources_card_id(__builtin_ctzll(cards))));
    return ids;
}

/* Of another user's job, it says only whose it is. */
static json_t *list_holders(int64_t resource, int64_t viewer)
{
    json_t *holders = json_array();
    const struct holding *holding;
    TAILQ_FOREACH (holding, &ledger->holdings, link) {
        const int64_t amount = need_amount(&holding->need, resource);
        const bool visible = viewer == ANY_USER || viewer == holding->user;
        if (amount)
            json_array_append_new(
                holders, json_pack("{so so so so*}", "job", integer_or_null(visible * holding->job),
                                   "user", json_sentence(users_name(holding->user)), "amount",
                                   amount_of(resource, amount), "ids",
                                   resource == RESOURCE_GPUS ? ids_of(holding->cards) : NULL));
    }
    return holders;
}

static json_t *describe(int64_t resource, int64_t viewer)
{
    const int64_t cards = ledger->total[RESOURCE_GPUS] / WHOLE_CARD;
    return json_pack("{ss so so so* so}", "name", resources_name(resource), "total",
                     amount_of(resource, ledger->total[resource]), "used",
                     amount_of(resource, ledger->held[resource]), "ids",
                     resource == RESOURCE_GPUS ? ids_of(cards ? UINT64_MAX >> (64 - cards) : 0)
                                               : NULL,
                     "holders", list_holders(resource, viewer));
}

bool resource_list(struct call *call, const json_t *params, struct error *error)
{
    if (!fields_read(params, NULL, 0, error))
        return false;
    const int64_t viewer = users_scope(call->uid);
    json_t *list = json_pack("[ooo]", describe(RESOURCE_CPUS, viewer),
                             describe(RESOURCE_MEMORY, viewer), describe(RESOURCE_GPUS, viewer));
    for (int64_t resource = RESOURCE_NAMED; resource < resources_count(); resource++)
        if (resources_exist(resource) || ledger->held[resource])
            json_array_append_new(list, describe(resource, viewer));
    return call_reply(call, json_pack("{so}", "resources", list));
}

bool job_usage(struct call *call, const json_t *params, struct error *error)
{
    AUTO_JOB struct job job = {0};
    if (!params_read_job(call, params, &job, error))
        return false;
    struct usage usage;
    const bool known = workers_usage_of_job(job.id, &usage);
    return call_reply(call, json_pack("{sI sI so? so?}", "id", (json_int_t)job.id, "processes",
                                      (json_int_t)usage.processes, "cpu_seconds",
                                      known ? json_seconds(usage.cpu_us / 1000) : NULL,
                                      "memory_bytes", known ? json_integer(usage.memory) : NULL));
}
