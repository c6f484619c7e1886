#include <stdlib.h>

#include "common/json.h"
#include "daemon/api/handlers.h"
#include "daemon/api/pool_record.h"
#include "daemon/engine/added_pools.h"
#include "daemon/engine/amend.h"
#include "daemon/engine/engine.h"
#include "daemon/engine/users.h"

/* Reads `pool`, and the method's other parameters into `own`, which may be NULL. */
static bool read_name(const json_t *params, const struct field_target *own, struct buffer *name,
                      struct error *error)
{
    struct param read = {0};
    const struct field_table table = {PARAM("pool", FIELD_NAME, .required = true), 1};
    const struct field_target targets[] = {{&table, &read}, own ? *own : (struct field_target){0}};
    const bool good = fields_read(params, targets, own ? 2 : 1, error);
    *name = read.text;
    return good;
}

static struct hosted_pool *read_pool(const json_t *params, const struct field_target *own,
                                     struct error *error)
{
    AUTO_BUFFER struct buffer name = {0};
    return read_name(params, own, &name, error) ? pools_require(name.data, error) : NULL;
}

static bool is_defined(const struct hosted_pool *pool, struct error *error)
{
    return pool && (pool->defined || error_set(error, ERROR_NOT_FOUND,
                                               "pool \"%s\" has left the config", pool->name));
}

/* With the workers and jobs that follow from the change. */
static json_t *record_after_change(const struct call *call, const struct hosted_pool *pool)
{
    engine_catch_up();
    return pool_record(call, pool);
}

bool pool_list_method(struct call *call, const json_t *params, struct error *error)
{
    if (!fields_read(params, NULL, 0, error))
        return false;
    json_t *pools = json_array();
    const struct hosted_pool *pool;
    POOLS_FOREACH (pool)
        json_array_append_new(pools, pool_record(call, pool));
    return call_reply(call, json_pack("{so}", "pools", pools));
}

bool pool_get_method(struct call *call, const json_t *params, struct error *error)
{
    const struct hosted_pool *pool = read_pool(params, NULL, error);
    if (!pool)
        return false;
    json_t *result = pool_record(call, pool);
    json_object_set_new(result, "worker_list",
                        users_is_owner(call->uid) ? pool_record_workers(&pool->core)
                                                  : json_array());
    return call_reply(call, result);
}

static bool reply_with_warning(struct call *call, const struct hosted_pool *pool)
{
    json_t *result = record_after_change(call, pool);
    enum pool_field culprit;
    const char *warning = pool_settings_warning(&pool->settings, &culprit);
    if (warning)
        json_object_set_new(result, "warning", json_sentence(warning));
    return call_reply(call, result);
}

bool pool_add_method(struct call *call, const json_t *params, struct error *error)
{
    struct pool_settings given = {0};
    AUTO_BUFFER struct buffer name = {0};
    const struct hosted_pool *pool =
        read_name(params, &(struct field_target){&pool_fields, &given}, &name, error)
            ? added_pools_add(name.data, &given, error)
            : NULL;
    fields_free(&pool_fields, &given);
    return pool && reply_with_warning(call, pool);
}

bool pool_remove_method(struct call *call, const json_t *params, struct error *error)
{
    struct hosted_pool *pool = read_pool(params, NULL, error);
    return is_defined(pool, error) && added_pools_remove(pool, error) &&
           call_reply(call, json_pack("{ss}", "name", pool->name));
}

bool pool_update_method(struct call *call, const json_t *params, struct error *error)
{
    struct pool_settings changes = {0};
    struct hosted_pool *pool =
        read_pool(params, &(struct field_target){&pool_fields, &changes}, error);
    const bool ok = is_defined(pool, error) && pools_set(pool, &changes, error);
    fields_free(&pool_fields, &changes);
    return ok && reply_with_warning(call, pool);
}

bool pool_reset_method(struct call *call, const json_t *params, struct error *error)
{
    struct hosted_pool *pool = read_pool(params, NULL, error);
    return is_defined(pool, error) && amend_reopen(pool, true, error) &&
           call_reply(call, record_after_change(call, pool));
}

static bool set_paused(struct call *call, const json_t *params, bool paused, struct error *error)
{
    struct hosted_pool *pool = read_pool(params, NULL, error);
    if (!is_defined(pool, error))
        return false;
    pools_set_paused(pool, paused);
    return call_reply(call, record_after_change(call, pool));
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
    struct hosted_pool *pool = read_pool(params, NULL, error);
    if (!is_defined(pool, error))
        return false;
    pool_prestart(&pool->core);
    return call_reply(call, record_after_change(call, pool));
}

bool pool_start_method(struct call *call, const json_t *params, struct error *error)
{
    struct hosted_pool *pool = read_pool(params, NULL, error);
    return is_defined(pool, error) && amend_reopen(pool, false, error) &&
           call_reply(call, record_after_change(call, pool));
}

bool pool_shutdown_method(struct call *call, const json_t *params, struct error *error)
{
    struct param now = {0};
    const struct field_table table = {PARAM("now", FIELD_BOOL, ), 1};
    struct hosted_pool *pool = read_pool(params, &(struct field_target){&table, &now}, error);
    if (!pool)
        return false;
    amend_shut_down(pool, now.number);
    return call_reply(call, record_after_change(call, pool));
}

struct pool_waiter {
    LIST_ENTRY(pool_waiter) link;
    struct call *call;
    char *pool;
};

static LIST_HEAD(, pool_waiter) waiters;

static void release_waiter(void *state)
{
    struct pool_waiter *waiter = state;
    LIST_REMOVE(waiter, link);
    free(waiter->pool);
    free(waiter);
}

bool pool_wait_method(struct call *call, const json_t *params, struct error *error)
{
    const struct hosted_pool *pool = read_pool(params, NULL, error);
    if (!pool)
        return false;
    struct pool_waiter *waiter = xcalloc(1, sizeof(*waiter));
    *waiter = (struct pool_waiter){.call = call, .pool = xstrdup(pool->name)};
    LIST_INSERT_HEAD(&waiters, waiter, link);
    call_own(call, waiter, release_waiter);
    /* Each is looked at in every turn, so it counts for more than its memory. */
    return call_park(call, PARKED_WAITING, 32768, error);
}

void pool_waiters_check(void)
{
    for (struct pool_waiter *waiter = LIST_FIRST(&waiters), *next; waiter; waiter = next) {
        next = LIST_NEXT(waiter, link);
        struct error error;
        const struct hosted_pool *pool = pools_require(waiter->pool, &error);
        if (!pool)
            call_fail(waiter->call, &error);
        else if (pool->core.shutdown == SHUTDOWN_NONE ||
                 (pool_state(&pool->core) == POOL_TERMINATED && !engine->failure))
            call_reply(waiter->call, pool_record(waiter->call, pool));
    }
}
