#include "daemon/engine/added_pools.h"

#include "common/json.h"
#include "common/limits.h"
#include "daemon/engine/context.h"
#include "daemon/engine/schedules.h"
#include "daemon/store/pools.h"

static struct hosted_pool *define(const char *name, const json_t *given, struct buffer *warnings,
                                  struct error *error)
{
    struct pool_settings settings = {0};
    struct hosted_pool *pool = NULL;
    enum pool_field culprit;
    if (fields_read(given, &(struct field_target){&pool_fields, &settings}, 1, error) &&
        pool_settings_resolve(&settings, &culprit, error)) {
        pool = pools_define(name, &settings, warnings);
        pool->added = true;
    }
    fields_free(&pool_fields, &settings);
    return pool;
}

void added_pools_apply(struct buffer *warnings)
{
    AUTO_BUFFER struct buffer name = {0}, text = {0};
    for (int64_t id = 0; (id = store_added_pool_next(engine->store, id, &name, &text));) {
        const struct hosted_pool *pool = pools_find(name.data);
        json_auto_t *given = json_loads(buffer_text(&text), 0, NULL);
        struct error error;
        if (pool && pool->defined) {
            buffer_printf(warnings, "pool %s: the file's settings replace those of `pool add`\n",
                          name.data);
            store_added_pool_save(engine->store, name.data, NULL);
        } else if (!define(name.data, given, warnings, &error)) {
            buffer_printf(warnings, "pool %s: the settings of `pool add` cannot be used: %s\n",
                          name.data, error.message);
        }
    }
}

static size_t count_defined(void)
{
    size_t count = 0;
    const struct hosted_pool *pool;
    POOLS_FOREACH (pool)
        count += pool->defined;
    return count;
}

static bool was_added_as(const struct hosted_pool *pool, const json_t *given)
{
    json_auto_t *own = json_object();
    fields_write_given(&pool_fields, &pool->overrides.from_file, own);
    return pool->added && json_equal(own, given);
}

/* An earlier pool of that name may have left some. */
static void drop_live_changes(struct hosted_pool *pool)
{
    pools_reset_settings(pool);
    pools_set_paused(pool, false);
    pools_set_shutdown(pool, SHUTDOWN_NONE);
}

struct hosted_pool *added_pools_add(const char *name, const struct pool_settings *given,
                                    struct error *error)
{
    struct hosted_pool *pool = pools_find(name);
    AUTO_BUFFER struct buffer warnings = {0}, text = {0};
    json_auto_t *settings = json_object();
    fields_write_given(&pool_fields, given, settings);
    if (pool && pool->defined) {
        error_set(error, ERROR_INVALID, "there is a pool \"%s\" already; `pool set` changes it",
                  name);
        return was_added_as(pool, settings) ? pool : NULL;
    }
    if (count_defined() >= LIMIT_POOLS) {
        error_set(error, ERROR_REJECTED, "the daemon has its limit of %d pools", LIMIT_POOLS);
        return NULL;
    }
    if (!(pool = define(name, settings, &warnings, error)))
        return NULL;
    json_append(&text, settings);
    store_added_pool_save(engine->store, name, text.data);
    drop_live_changes(pool);
    pools_update_frozen();
    return pool;
}

/* Those that callers run are on none of its workers. */
static int64_t count_unfinished(const struct hosted_pool *pool)
{
    int64_t count = pool->blocked.count;
    const struct pool_user *user;
    LIST_FOREACH (user, &dispatcher_turns(pool->core.dispatcher)->users, link)
        count += user->unstarted + user->running;
    return count;
}

static const struct hosted_schedule *schedule_in(const struct hosted_pool *pool)
{
    const struct hosted_schedule *schedule = schedules_after(0, "");
    while (schedule && (schedule->row.removed || strcmp(schedule->row.pool, pool->name) != 0))
        schedule = schedules_after(schedule->row.uid, schedule->row.name);
    return schedule;
}

bool added_pools_remove(struct hosted_pool *pool, struct error *error)
{
    const long long unfinished = count_unfinished(pool);
    const struct hosted_schedule *schedule = schedule_in(pool);
    if (!pool->added)
        return error_set(error, ERROR_INVALID,
                         "pool %s is from the config, and only one from `pool add` can be removed; "
                         "edit %s, and reload",
                         pool->name, engine->paths->config);
    if (unfinished)
        return error_set(error, ERROR_REJECTED,
                         "pool %s has %lld unfinished job%s; wait for them, move them or cancel "
                         "them first",
                         pool->name, unfinished, unfinished == 1 ? "" : "s");
    if (schedule)
        return error_set(error, ERROR_REJECTED, "schedule %s runs in pool %s; remove it first",
                         schedule->row.name, pool->name);
    store_added_pool_save(engine->store, pool->name, NULL);
    drop_live_changes(pool);
    pool->defined = pool->added = false;
    pools_update_frozen();
    return true;
}
