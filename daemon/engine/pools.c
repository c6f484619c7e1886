#include "daemon/engine/pools.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

#include "common/text.h"
#include "daemon/engine/context.h"
#include "daemon/engine/job_ids.h"
#include "daemon/engine/resources.h"
#include "daemon/engine/task.h"
#include "daemon/engine/watch.h"
#include "daemon/store/pools.h"

_Static_assert(POOL_NEVER == UNBOUNDED, "an unbounded keep-alive never runs out");

/* How long a priority pool starts nothing while a task frees its jobs, since a later one may have a
 * higher priority. */
#define FILLING_MOST 2000

/* One start in 10 s. */
#define RATE_SLOW 360

/* A pool, with what only this file knows of it. */
struct entry {
    struct hosted_pool pool; /* first, so that either pointer is the other */
    TAILQ_ENTRY(entry) link;
    struct {
        int64_t task; /* the one that frees jobs here, or 0 */
        int64_t until, last_job;
    } filling;
    char trouble[256];
    struct pool_counters saved;
    struct {
        bool defined, outdated_settings;
        enum pool_state state;
    } announced; /* as of the last turn */
};

static TAILQ_HEAD(, entry) entries = TAILQ_HEAD_INITIALIZER(entries);
static int64_t openings;
static uv_timer_t timer;

struct hosted_pool *pools_after(const struct hosted_pool *pool)
{
    return (struct hosted_pool *)(pool ? TAILQ_NEXT((const struct entry *)pool, link)
                                       : TAILQ_FIRST(&entries));
}

struct hosted_pool *pools_find(const char *name)
{
    struct hosted_pool *pool;
    POOLS_FOREACH (pool)
        if (strcmp(pool->name, name) == 0)
            return pool;
    return NULL;
}

struct hosted_pool *pools_require(const char *name, struct error *error)
{
    struct hosted_pool *pool = pools_find(name);
    if (pool)
        return pool;
    AUTO_BUFFER struct buffer known = {0};
    POOLS_FOREACH (pool)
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

int64_t pools_openings(void)
{
    return openings;
}

void pools_note_freed(struct hosted_pool *pool)
{
    struct entry *entry = (struct entry *)pool;
    if (pool->settings.queue != QUEUE_PRIORITY || entry->filling.task)
        return;
    entry->filling.task = task_current();
    entry->filling.until = engine_now() + FILLING_MOST;
    entry->filling.last_job = job_ids_last();
}

/* A change to many jobs takes several turns. It should not matter in which one it reaches a job. */
static enum wait_reason check_gate(void *context, int64_t job)
{
    struct entry *entry = context;
    struct hosted_pool *pool = &entry->pool;
    const enum wait_reason throttled =
        throttle_check(&pool->throttle, &pool->settings, pool->core.running - pool->core.borrowers);
    if (throttled)
        return throttled;
    const bool filling = job <= entry->filling.last_job && engine_now() < entry->filling.until &&
                         task_is_active(entry->filling.task);
    return filling || sweeps_will_stop(job) ? WAIT_BULK_CHANGE : WAIT_NONE;
}

/* As the ceiling will leave it at the start. */
static int64_t timeout_of(void *context, int64_t id)
{
    const struct hosted_pool *pool = context;
    AUTO_JOB struct job job = {0};
    if (!store_job_load(engine->store, id, &job))
        return 0;
    const int64_t timeout =
        MIN(job.spec.timeout, job.uid == 0 ? UNBOUNDED : pool->settings.ceilings.timeout);
    return timeout == UNBOUNDED ? 0 : timeout;
}

const char *pools_trouble(const struct hosted_pool *pool)
{
    if (!pool->defined)
        return "the pool has left the config; its jobs wait until it returns, or they are moved or "
               "cancelled";
    if (engine->paused)
        return SENTENCE_DAEMON_PAUSED;
    return pool->core.spawning.retry_at ? ((const struct entry *)pool)->trouble : NULL;
}

bool pools_set_trouble(struct hosted_pool *pool, const char *trouble)
{
    struct entry *entry = (struct entry *)pool;
    const bool had = entry->trouble[0];
    snprintf(entry->trouble, sizeof(entry->trouble), "%s", trouble);
    return had;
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
        .slow_rate = settings->rate < RATE_SLOW,
        .allocates = pool_settings_reuse(settings),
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

static void prestart_if_set(struct hosted_pool *pool)
{
    if (pool->settings.prestart)
        pool_prestart(&pool->core);
}

/* Puts resolved settings in force, and takes them. */
static void configure(struct hosted_pool *pool, const struct pool_settings *settings)
{
    if (observers_exist() && settings_differ(&pool->settings, settings))
        ((struct entry *)pool)->announced.outdated_settings = true;
    if (pool_settings_worker_kind(settings) != pool_settings_worker_kind(&pool->settings)) {
        pool_retire_idle(&pool->core);
        pool_set_refused(&pool->core, false, engine_now());
    }
    openings++;
    fields_free(&pool_fields, &pool->settings);
    pool->settings = *settings;
    pool->settings_changes++;
    const struct pool_rules rules = rules_of(settings);
    pool_configure(&pool->core, &rules, engine_now());
    prestart_if_set(pool);
}

static void save(const struct hosted_pool *pool)
{
    AUTO_FREE char *changes = json_dumps(pool->overrides.changes, JSON_COMPACT);
    store_pool_save(engine->store, pool->name, &pool->core, changes);
}

bool pools_set(struct hosted_pool *pool, const struct pool_settings *given, struct error *error)
{
    struct pool_settings settings = {0};
    if (!overrides_set(&pool->overrides, given, &settings, error))
        return false;
    save(pool);
    configure(pool, &settings);
    return true;
}

void pools_reset_settings(struct hosted_pool *pool)
{
    struct pool_settings settings;
    overrides_reset(&pool->overrides, &settings);
    save(pool);
    configure(pool, &settings);
}

void pools_set_paused(struct hosted_pool *pool, bool paused)
{
    pool->core.paused = paused;
    save(pool);
}

void pools_set_shutdown(struct hosted_pool *pool, enum shutdown_mode mode)
{
    pool->core.shutdown = mode;
    openings += mode == SHUTDOWN_NONE;
    save(pool);
    prestart_if_set(pool);
}

static struct hosted_pool *host(const char *name)
{
    struct entry *entry = xcalloc(1, sizeof(*entry));
    struct hosted_pool *pool = &entry->pool;
    pool->name = xstrdup(name);
    stats_init(&pool->stats, engine_now());
    enum pool_field culprit;
    pool_settings_resolve(&pool->settings, &culprit, &(struct error){0});
    const struct pool_rules rules = rules_of(&pool->settings);
    pool_init(&pool->core, &rules, ledger);
    throttle_load(&pool->throttle, name);
    pool->core.gate = (struct gate){check_gate, entry};
    pool->core.timeout_of = timeout_of;
    pool->core.frozen = WAIT_POOL_MISSING;
    AUTO_BUFFER struct buffer changes = {0};
    const bool known = store_pool_load(engine->store, name, &pool->core, &changes);
    entry->saved = pool->core.counters;
    pool->overrides.changes = json_loads(known ? buffer_text(&changes) : "{}", 0, NULL);
    if (!known)
        save(pool);
    TAILQ_INSERT_TAIL(&entries, entry, link);
    return pool;
}

static void unhost(struct entry *entry)
{
    TAILQ_REMOVE(&entries, entry, link);
    pool_destroy(&entry->pool.core);
    stats_free(&entry->pool.stats);
    overrides_free(&entry->pool.overrides);
    fields_free(&pool_fields, &entry->pool.settings);
    free(entry->pool.name);
    free(entry);
}

static struct hosted_pool *find_or_host(const char *name)
{
    struct hosted_pool *pool = pools_find(name);
    return pool ? pool : host(name);
}

struct hosted_pool *pools_of_job(const struct job *job)
{
    return find_or_host(buffer_text(&job->spec.pool));
}

struct hosted_pool *pools_define(const char *name, const struct pool_settings *from_file,
                                 struct buffer *warnings)
{
    struct hosted_pool *pool = find_or_host(name);
    pool->defined = true;
    if (pool->core.frozen)
        pool->core.frozen = WAIT_STOPPING;
    TAILQ_REMOVE(&entries, (struct entry *)pool, link);
    TAILQ_INSERT_TAIL(&entries, (struct entry *)pool, link);
    const size_t changes = json_object_size(pool->overrides.changes);
    struct pool_settings settings = {0};
    struct error error;
    if (!overrides_rebase(&pool->overrides, from_file, &settings, &error))
        buffer_printf(warnings,
                      "pool %s: its live changes no longer fit the file and are dropped: %s\n",
                      pool->name, error.message);
    if (!resources_check(&(struct job_spec){0}, &settings, &error))
        buffer_printf(warnings, "pool %s: %s\n", pool->name, error.message);
    if (json_object_size(pool->overrides.changes) != changes)
        save(pool);
    configure(pool, &settings);
    return pool;
}

void pools_apply_config(struct buffer *warnings)
{
    struct hosted_pool *pool;
    POOLS_FOREACH (pool)
        pool->defined = pool->added = false;
    for (size_t i = 0; i < engine->config->pool_count; i++)
        pools_define(engine->config->pools[i].name, &engine->config->pools[i].settings, warnings);
}

void pools_update_frozen(void)
{
    const bool stopping = engine->failure || engine->phase >= PHASE_STOPPING;
    struct hosted_pool *pool;
    openings++;
    POOLS_FOREACH (pool) {
        pool->core.frozen = !pool->defined   ? WAIT_POOL_MISSING
                            : stopping       ? WAIT_STOPPING
                            : engine->paused ? WAIT_DAEMON_PAUSED
                                             : WAIT_NONE;
        prestart_if_set(pool);
    }
}

static void announce(struct entry *entry)
{
    const struct hosted_pool *pool = &entry->pool;
    const enum pool_state state = pool_state(&pool->core);
    if (pool->defined != entry->announced.defined) {
        observers_notify_pool(pool, pool->defined ? "added" : "removed");
    } else {
        if (entry->announced.outdated_settings)
            observers_notify_pool(pool, "settings");
        if (state != entry->announced.state)
            observers_notify_pool(pool, "state");
    }
    entry->announced.defined = pool->defined;
    entry->announced.outdated_settings = false;
    entry->announced.state = state;
}

void pools_end_turn(void)
{
    int64_t deadline = POOL_NEVER;
    for (struct entry *entry = TAILQ_FIRST(&entries), *next; entry; entry = next) {
        next = TAILQ_NEXT(entry, link);
        const struct pool *core = &entry->pool.core;
        if (entry->filling.task && !task_is_active(entry->filling.task))
            entry->filling.task = 0;
        if (memcmp(&entry->saved, &core->counters, sizeof(entry->saved)) != 0) {
            entry->saved = core->counters;
            store_pool_save_counters(engine->store, entry->pool.name, &entry->saved);
        }
        stats_sample(&entry->pool.stats, core, engine_now());
        announce(entry);
        if (pool_deadline(core) < deadline)
            deadline = pool_deadline(core);
        if (entry->pool.throttle.wake_at && entry->pool.throttle.wake_at < deadline)
            deadline = entry->pool.throttle.wake_at;
        entry->pool.throttle.wake_at = 0;
        if (!entry->pool.defined &&
            core->workers + core->waiting + pool_queued(core) + entry->pool.blocked.count == 0)
            unhost(entry);
    }
    if (deadline == POOL_NEVER)
        timer_stop(&timer);
    else
        timer_start(&timer, NULL, deadline - engine_now());
}

void pools_unload(void)
{
    for (struct entry *entry = TAILQ_FIRST(&entries), *next; entry; entry = next) {
        next = TAILQ_NEXT(entry, link);
        unhost(entry);
    }
}
