#include "daemon/engine/pools.h"

#include <stdlib.h>

#include "common/text.h"
#include "daemon/engine/overrides.h"
#include "daemon/engine/workers.h"
#include "daemon/store/pools.h"

_Static_assert(POOL_NEVER == UNBOUNDED, "an unbounded keep-alive never runs out");

struct hosted_pool *pools_find(const struct engine *engine, const char *name)
{
    struct hosted_pool *pool;
    TAILQ_FOREACH (pool, &engine->pools, link)
        if (strcmp(pool->name, name) == 0)
            return pool;
    return NULL;
}

struct hosted_pool *pools_require(const struct engine *engine, const char *name,
                                  struct error *error)
{
    struct hosted_pool *pool = pools_find(engine, name);
    if (pool)
        return pool;
    AUTO_BUFFER struct buffer known = {0};
    TAILQ_FOREACH (pool, &engine->pools, link)
        buffer_append_word(&known, pool->name);
    const char *meant = text_nearest(name, &known);
    AUTO_BUFFER struct buffer list = {0};
    text_list(&list, &known);
    if (meant)
        error_set(error, ERROR_NOT_FOUND, "there is no pool \"%s\"; did you mean \"%s\"?", name,
                  meant);
    else
        error_set(error, ERROR_NOT_FOUND, "there is no pool \"%s\", only %s", name,
                  buffer_text(&list));
    return NULL;
}

const char *pools_trouble(const struct hosted_pool *pool)
{
    if (!pool->defined)
        return "the pool has left the config; its jobs wait until it returns, or they are moved or "
               "cancelled";
    return pool->core.hiring.retry_at && pool->trouble[0] ? pool->trouble : NULL;
}

static struct pool_rules rules_of(const struct pool_settings *settings)
{
    static const enum policy policies[] = {
        [REJECTION_ABORT] = POLICY_ABORT,     [REJECTION_CALLER_RUNS] = POLICY_CALLER_RUNS,
        [REJECTION_DISCARD] = POLICY_DISCARD, [REJECTION_DISCARD_OLDEST] = POLICY_DISCARD_OLDEST,
        [REJECTION_BLOCK] = POLICY_BLOCK,
    };
    return (struct pool_rules){
        .core_size = settings->core_size,
        .max_size = settings->max_size,
        .keep_alive = settings->keep_alive,
        .capacity = settings->queue_capacity,
        .core_timeout = settings->core_timeout,
        .eager = settings->growth == GROWTH_EAGER,
        .policy = policies[settings->rejection],
    };
}

static bool settings_differ(const struct pool_settings *a, const struct pool_settings *b)
{
    json_auto_t *left = json_object(), *right = json_object();
    fields_write_all(&pool_fields, a, left);
    fields_write_all(&pool_fields, b, right);
    return !json_equal(left, right);
}

void pools_configure(struct hosted_pool *pool, struct pool_settings *settings)
{
    if (!LIST_EMPTY(&pool->engine->watches.observers))
        pool->announced.outdated_settings |= settings_differ(&pool->settings, settings);
    if (settings->backend != pool->settings.backend)
        pool_retire_idle(&pool->core);
    fields_free(&pool_fields, &pool->settings);
    pool->settings = *settings;
    *settings = (struct pool_settings){0};
    const struct pool_rules rules = rules_of(&pool->settings);
    pool_configure(&pool->core, &rules, engine_now(pool->engine));
    if (pool->settings.prestart)
        pool_prestart(&pool->core, engine_now(pool->engine));
}

void pools_save(const struct hosted_pool *pool)
{
    AUTO_FREE char *overrides = json_dumps(pool->overrides, JSON_COMPACT);
    store_pool_save(pool->engine->store, pool->name, &pool->core, overrides);
}

static struct hosted_pool *host(struct engine *engine, const char *name)
{
    struct hosted_pool *pool = xcalloc(1, sizeof(*pool));
    pool->engine = engine;
    pool->name = xstrdup(name);
    TAILQ_INIT(&pool->blocked);
    stats_init(&pool->stats, engine_now(engine));
    enum pool_field culprit;
    struct error error;
    pool_settings_resolve(&pool->settings, &culprit, &error);
    const struct pool_rules rules = rules_of(&pool->settings);
    pool_init(&pool->core, &worker_actions, &rules);
    pool->core.held = true;
    AUTO_BUFFER struct buffer overrides = {0};
    const bool known = store_pool_load(engine->store, name, &pool->core, &overrides);
    pool->saved = pool->core.counters;
    pool->overrides = json_loads(known ? buffer_text(&overrides) : "{}", 0, NULL);
    if (!known)
        pools_save(pool);
    TAILQ_INSERT_TAIL(&engine->pools, pool, link);
    return pool;
}

static void unhost(struct hosted_pool *pool)
{
    TAILQ_REMOVE(&pool->engine->pools, pool, link);
    pool_destroy(&pool->core);
    stats_free(&pool->stats);
    fields_free(&pool_fields, &pool->from_file);
    fields_free(&pool_fields, &pool->settings);
    json_decref(pool->overrides);
    free(pool->name);
    free(pool);
}

static struct hosted_pool *find_or_host(struct engine *engine, const char *name)
{
    struct hosted_pool *pool = pools_find(engine, name);
    return pool ? pool : host(engine, name);
}

struct hosted_pool *pools_of_job(struct engine *engine, const struct job *job)
{
    return find_or_host(engine, buffer_text(&job->spec.pool));
}

void pools_apply_config(struct engine *engine, struct buffer *warnings)
{
    struct hosted_pool *pool;
    TAILQ_FOREACH (pool, &engine->pools, link)
        pool->defined = false;
    for (size_t i = 0; i < engine->config->pool_count; i++) {
        const struct pool_config *config = &engine->config->pools[i];
        pool = find_or_host(engine, config->name);
        pool->defined = true;
        TAILQ_REMOVE(&engine->pools, pool, link);
        TAILQ_INSERT_TAIL(&engine->pools, pool, link);
        overrides_rebase(pool, &config->settings, warnings);
    }
}

void pools_update_holds(struct engine *engine)
{
    const bool halted = engine->failing.now || engine->phase >= PHASE_STOPPING;
    struct hosted_pool *pool;
    TAILQ_FOREACH (pool, &engine->pools, link) {
        pool_set_held(&pool->core, halted || !pool->defined, engine_now(engine));
        if (pool->settings.prestart)
            pool_prestart(&pool->core, engine_now(engine));
    }
}

static void on_deadline(uv_timer_t *timer)
{
    struct engine *engine = timer->data;
    struct hosted_pool *pool;
    TAILQ_FOREACH (pool, &engine->pools, link)
        pool_tick(&pool->core, engine_now(engine));
}

static bool is_empty(const struct hosted_pool *pool)
{
    return pool->core.workers == 0 && pool->core.waiting == 0 && pool->blocked_count == 0 &&
           queue_length(&pool->core.queue) == 0 && !pool->cancelling.task.active;
}

static void announce(struct hosted_pool *pool)
{
    const struct watches *watches = &pool->engine->watches;
    const enum pool_state state = pool_state(&pool->core);
    if (pool->defined != pool->announced.defined) {
        watches_notify_pool(watches, pool, pool->defined ? "added" : "removed");
    } else {
        if (pool->announced.outdated_settings)
            watches_notify_pool(watches, pool, "settings");
        if (state != pool->announced.state)
            watches_notify_pool(watches, pool, "state");
    }
    pool->announced.defined = pool->defined;
    pool->announced.outdated_settings = false;
    pool->announced.state = state;
}

void pools_settle(struct engine *engine)
{
    int64_t deadline = POOL_NEVER;
    for (struct hosted_pool *pool = TAILQ_FIRST(&engine->pools), *next; pool; pool = next) {
        next = TAILQ_NEXT(pool, link);
        if (pool->barred) {
            pool->barred = false;
            pool_resume(&pool->core, engine_now(engine));
        }
        if (pool->core.held)
            pool_retire_idle(&pool->core);
        if (memcmp(&pool->saved, &pool->core.counters, sizeof(pool->saved)) != 0) {
            pool->saved = pool->core.counters;
            store_pool_save_counters(engine->store, pool->name, &pool->saved);
        }
        stats_sample(&pool->stats, &pool->core, engine_now(engine));
        announce(pool);
        if (pool_deadline(&pool->core) < deadline)
            deadline = pool_deadline(&pool->core);
        if (!pool->defined && is_empty(pool))
            unhost(pool);
    }
    const int64_t wait = deadline - engine_now(engine);
    if (deadline == POOL_NEVER)
        uv_timer_stop(&engine->pool_timer);
    else
        uv_timer_start(&engine->pool_timer, on_deadline, wait > 0 ? (uint64_t)wait : 0, 0);
}

void pools_unload(struct engine *engine)
{
    for (struct hosted_pool *pool = TAILQ_FIRST(&engine->pools), *next; pool; pool = next) {
        next = TAILQ_NEXT(pool, link);
        unhost(pool);
    }
}
