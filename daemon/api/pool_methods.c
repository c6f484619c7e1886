#include <stdlib.h>

#include "common/json.h"
#include "daemon/api/methods.h"
#include "daemon/api/pool_record.h"
#include "daemon/engine/overrides.h"
#include "daemon/engine/users.h"

/* Reads `pool`, and the method's other parameters into `own`, which may be NULL. */
static struct hosted_pool *read_pool(const struct call *call, const json_t *params,
                                     const struct field_target *own, struct error *error)
{
    struct pool_param {
        uint64_t given;
        struct buffer name;
    } read = {0};
    static const struct field fields[] = {
        {"pool", FIELD_NAME, offsetof(struct pool_param, name), .required = true}};
    static const struct field_table table = FIELD_TABLE(fields);
    const struct field_target targets[] = {{&table, &read}, own ? *own : (struct field_target){0}};
    struct hosted_pool *pool = fields_read(params, targets, own ? 2 : 1, error)
                                   ? pools_require(call->engine, read.name.data, error)
                                   : NULL;
    buffer_free(&read.name);
    return pool;
}

static bool is_defined(const struct hosted_pool *pool, struct error *error)
{
    return pool && (pool->defined || error_set(error, ERROR_NOT_FOUND,
                                               "pool \"%s\" has left the config", pool->name));
}

bool pool_list_method(struct call *call, const json_t *params, struct error *error)
{
    if (!fields_read(params, NULL, 0, error))
        return false;
    json_t *pools = json_array();
    const struct hosted_pool *pool;
    TAILQ_FOREACH (pool, &call->engine->pools, link)
        json_array_append_new(pools, pool_record(call, pool));
    return call_reply(call, json_pack("{so}", "pools", pools));
}

bool pool_get_method(struct call *call, const json_t *params, struct error *error)
{
    const struct hosted_pool *pool = read_pool(call, params, NULL, error);
    if (!pool)
        return false;
    json_t *result = pool_record(call, pool);
    json_object_set_new(result, "worker_list",
                        users_is_owner(call->engine, call->uid) ? pool_record_workers(&pool->core)
                                                                : json_array());
    return call_reply(call, result);
}

bool pool_update_method(struct call *call, const json_t *params, struct error *error)
{
    struct pool_settings changes = {0};
    struct hosted_pool *pool =
        read_pool(call, params, &(struct field_target){&pool_fields, &changes}, error);
    const bool ok = is_defined(pool, error) && overrides_set(pool, &changes, error);
    fields_free(&pool_fields, &changes);
    if (!ok)
        return false;
    json_t *result = pool_record(call, pool);
    enum pool_field culprit;
    const char *warning = pool_settings_warning(&pool->settings, &culprit);
    if (warning)
        json_object_set_new(result, "warning", json_sentence(warning));
    return call_reply(call, result);
}

bool pool_reset_method(struct call *call, const json_t *params, struct error *error)
{
    struct hosted_pool *pool = read_pool(call, params, NULL, error);
    return is_defined(pool, error) && overrides_reset(pool, error) &&
           call_reply(call, pool_record(call, pool));
}

static bool set_paused(struct call *call, const json_t *params, bool paused, struct error *error)
{
    struct hosted_pool *pool = read_pool(call, params, NULL, error);
    if (!is_defined(pool, error))
        return false;
    overrides_pause(pool, paused);
    return call_reply(call, pool_record(call, pool));
}

bool pool_pause_method(struct call *call, const json_t *params, struct error *error)
{
    return set_paused(call, params, true, error);
}

bool pool_resume_method(struct call *call, const json_t *params, struct error *error)
{
    return set_paused(call, params, false, error);
}

bool pool_prestart_method(struct call *call, const json_t *params, struct error *error)
{
    struct hosted_pool *pool = read_pool(call, params, NULL, error);
    if (!is_defined(pool, error))
        return false;
    pool_prestart(&pool->core, engine_now(call->engine));
    return call_reply(call, pool_record(call, pool));
}

bool pool_start_method(struct call *call, const json_t *params, struct error *error)
{
    struct hosted_pool *pool = read_pool(call, params, NULL, error);
    return is_defined(pool, error) && overrides_reopen(pool, error) &&
           call_reply(call, pool_record(call, pool));
}

bool pool_shutdown_method(struct call *call, const json_t *params, struct error *error)
{
    struct shutdown_params {
        uint64_t given;
        int64_t now;
    } read = {0};
    static const struct field fields[] = {
        {"now", FIELD_BOOL, .offset = offsetof(struct shutdown_params, now)}};
    static const struct field_table table = FIELD_TABLE(fields);
    struct hosted_pool *pool =
        read_pool(call, params, &(struct field_target){&table, &read}, error);
    if (!pool)
        return false;
    overrides_shutdown(pool, read.now);
    return call_reply(call, pool_record(call, pool));
}

struct pool_waiter {
    LIST_ENTRY(pool_waiter) link;
    struct call *call;
    char *pool;
};

static void release_waiter(struct engine *engine, void *state)
{
    (void)engine;
    struct pool_waiter *waiter = state;
    LIST_REMOVE(waiter, link);
    free(waiter->pool);
    free(waiter);
}

bool pool_wait_method(struct call *call, const json_t *params, struct error *error)
{
    const struct hosted_pool *pool = read_pool(call, params, NULL, error);
    if (!pool)
        return false;
    struct pool_waiter *waiter = xcalloc(1, sizeof(*waiter));
    *waiter = (struct pool_waiter){.call = call, .pool = xstrdup(pool->name)};
    LIST_INSERT_HEAD(&call->connection->api->pool_waiters, waiter, link);
    call_own(call, waiter, release_waiter);
    /* Each is looked at in every turn, so it counts for more than its memory. */
    return call_park(call, PARKED_WAITING, 32768, error);
}

void pool_waiters_check(struct api *api)
{
    for (struct pool_waiter *waiter = LIST_FIRST(&api->pool_waiters), *next; waiter;
         waiter = next) {
        next = LIST_NEXT(waiter, link);
        struct error error;
        const struct hosted_pool *pool = pools_require(api->engine, waiter->pool, &error);
        if (!pool)
            call_fail(waiter->call, &error);
        else if (pool->core.door == DOOR_OPEN ||
                 (pool_state(&pool->core) == POOL_TERMINATED && !api->engine->failing.now))
            call_reply(waiter->call, pool_record(waiter->call, pool));
    }
}
