#include "daemon/api/pool_record.h"

#include "common/json.h"
#include "daemon/api/record.h"
#include "daemon/engine/users.h"
#include "daemon/engine/workers.h"

static json_t *override_keys(const struct hosted_pool *pool)
{
    json_t *keys = json_array();
    const char *key;
    json_t *change;
    json_object_foreach (pool->overrides.changes, key, change)
        json_array_append_new(keys, json_string(key));
    if (pool->core.paused)
        json_array_append_new(keys, json_string("paused"));
    if (pool->core.shutdown)
        json_array_append_new(keys, json_string("shutdown"));
    return keys;
}

/* An administrator may keep secrets in these. */
static void hide_private_settings(json_t *pool)
{
    json_object_set_new(json_object_get(pool, "worker"), "env", json_null());
    json_object_set_new(json_object_get(pool, "hooks"), "before", json_null());
    json_object_set_new(json_object_get(pool, "hooks"), "after", json_null());
}

json_t *pool_record(const struct call *call, const struct hosted_pool *pool)
{
    const struct pool *core = &pool->core;
    const enum pool_state state = pool_state(core);
    json_t *result =
        json_pack("{ss ss so}", "name", pool->name, "state",
                  pool_state_name(state == POOL_RUNNING && !pool->defined ? POOL_PAUSED : state),
                  "reason", json_sentence(pools_trouble(pool)));
    fields_write_all(&pool_fields, &pool->settings, result);
    if (!users_is_owner(call->uid))
        hide_private_settings(result);
    const struct {
        const char *name;
        int64_t value;
    } numbers[] = {
        {"workers", core->workers},
        {"largest", core->counters.largest},
        {"running", core->running},
        {"queued", pool_queued(core)},
        {"waiting", core->waiting},
        {"blocked", pool->blocked.count},
        {"completed", core->counters.completed},
        {"rejected", core->counters.rejected},
        {"discarded", core->counters.discarded},
        {"caller_runs", core->counters.caller_runs},
    };
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        json_object_set_new(result, numbers[i].name, json_integer(numbers[i].value));
    json_object_set_new(result, "source", json_string(pool->added ? "client" : "file"));
    json_object_set_new(result, "overrides", override_keys(pool));
    return result;
}

static void describe_allocation(json_t *record, struct placement place)
{
    json_object_set_new(record, "backend_id", json_integer(place.id));
    json_object_set_new(record, "node", json_sentence(*place.node ? place.node : NULL));
    json_object_set_new(record, "ends_at", json_time(place.ends_at));
}

static json_t *describe_worker(const struct pool_worker *worker)
{
    const struct placement place = workers_locate(worker);
    json_t *record =
        json_pack("{si so ss so sI so*}", "slot", (int)worker->slot, "pid",
                  integer_or_null(workers_pid(worker)), "state",
                  worker->job        ? "busy"
                  : worker->starting ? "pending"
                                     : "idle",
                  "job", integer_or_null(worker->job), "completed", (json_int_t)worker->completed,
                  "lent_by", worker->lender ? json_integer(worker->lender->job) : NULL);
    if (place.id)
        describe_allocation(record, place);
    return record;
}

json_t *pool_record_workers(const struct pool *core)
{
    const struct pool_worker *by_slot[POOL_MAX_WORKERS] = {0}, *worker;
    TAILQ_FOREACH (worker, &core->busy, link)
        by_slot[worker->slot - 1] = worker;
    TAILQ_FOREACH (worker, &core->idle, link)
        by_slot[worker->slot - 1] = worker;
    json_t *list = json_array();
    for (size_t i = 0; i < POOL_MAX_WORKERS; i++)
        if (by_slot[i])
            json_array_append_new(list, describe_worker(by_slot[i]));
    return list;
}
