/* An override is stored as "key": {"value": V, "file": [F]}, where F is what the file said when it
 * was made; the array is empty if the file was silent. */
#include "daemon/engine/overrides.h"

#include "daemon/engine/jobs.h"
#include "daemon/engine/schedules.h"

static json_t *said_in_file(const struct pool_settings *from_file, size_t index)
{
    return field_given(from_file, index)
               ? json_pack("[o]", field_to_json(&pool_fields, index, from_file))
               : json_array();
}

/* A size that nobody gave stays as the file resolved it, unless the other size pushes it. */
static void keep_other_size(const struct pool_settings *from_file, struct pool_settings *settings)
{
    if (!field_given(settings, POOL_CORE_SIZE)) {
        const bool pushed =
            field_given(settings, POOL_MAX_SIZE) && settings->max_size < from_file->core_size;
        settings->core_size = pushed ? settings->max_size : from_file->core_size;
    }
    if (!field_given(settings, POOL_MAX_SIZE))
        settings->max_size =
            settings->core_size > from_file->max_size ? settings->core_size : from_file->max_size;
    field_mark_given(settings, POOL_CORE_SIZE);
    field_mark_given(settings, POOL_MAX_SIZE);
}

static bool compose(const struct pool_settings *from_file, json_t *overrides,
                    struct pool_settings *settings, struct error *error)
{
    fields_overlay(&pool_fields, settings, from_file);
    const char *key;
    json_t *override;
    json_object_foreach (overrides, key, override) {
        const int index = field_find(&pool_fields, key);
        if (!field_read_json(&pool_fields, (size_t)index, json_object_get(override, "value"),
                             settings, error))
            return false;
    }
    keep_other_size(from_file, settings);
    enum pool_field culprit;
    return pool_settings_resolve(settings, &culprit, error);
}

/* Puts these overrides in force and takes them, unless they do not fit the file. */
static bool adopt(struct hosted_pool *pool, json_t *overrides, struct error *error)
{
    struct pool_settings settings = {0};
    if (!compose(&pool->from_file, overrides, &settings, error)) {
        fields_free(&pool_fields, &settings);
        json_decref(overrides);
        return false;
    }
    const bool changed = !json_equal(pool->overrides, overrides);
    json_decref(pool->overrides);
    pool->overrides = overrides;
    if (changed)
        pools_save(pool);
    pools_configure(pool, &settings);
    return true;
}

void overrides_rebase(struct hosted_pool *pool, const struct pool_settings *from_file,
                      struct buffer *warnings)
{
    fields_free(&pool_fields, &pool->from_file);
    fields_overlay(&pool_fields, &pool->from_file, from_file);
    pool->from_file.core_size = from_file->core_size;
    pool->from_file.max_size = from_file->max_size;
    json_t *kept = json_object();
    for (size_t i = 0; i < pool_fields.count; i++) {
        json_t *override = json_object_get(pool->overrides, pool_fields.fields[i].name);
        json_auto_t *said = override ? said_in_file(from_file, i) : NULL;
        if (json_equal(said, json_object_get(override, "file")))
            json_object_set(kept, pool_fields.fields[i].name, override);
    }
    struct error error;
    if (adopt(pool, kept, &error))
        return;
    buffer_printf(warnings,
                  "pool %s: its live changes no longer fit the file and are dropped: %s\n",
                  pool->name, error.message);
    adopt(pool, json_object(), &error);
}

bool overrides_set(struct hosted_pool *pool, const struct pool_settings *changes,
                   struct error *error)
{
    json_t *overrides = json_object();
    json_object_update(overrides, pool->overrides);
    for (size_t i = 0; i < pool_fields.count; i++)
        if (field_given(changes, i))
            json_object_set_new(overrides, pool_fields.fields[i].name,
                                json_pack("{so so}", "value",
                                          field_to_json(&pool_fields, i, changes), "file",
                                          said_in_file(&pool->from_file, i)));
    if (!adopt(pool, overrides, error))
        return false;
    if (field_given(changes, POOL_ALLOW))
        schedules_review(pool->engine);
    return true;
}

static bool check_not_cancelling(const struct hosted_pool *pool, struct error *error)
{
    return !pool->cancelling.task.active ||
           error_set(error, ERROR_REJECTED,
                     "pool %s is still cancelling its jobs; try again in a moment", pool->name);
}

bool overrides_reset(struct hosted_pool *pool, struct error *error)
{
    if (!check_not_cancelling(pool, error))
        return false;
    adopt(pool, json_object(), error);
    overrides_pause(pool, false);
    return overrides_reopen(pool, error);
}

void overrides_pause(struct hosted_pool *pool, bool paused)
{
    pool_set_paused(&pool->core, paused, engine_now(pool->engine));
    pools_save(pool);
}

static bool cancel_job(struct engine *engine, struct sweep *sweep, const struct match *match)
{
    (void)sweep;
    AUTO_JOB struct job job = {0};
    if (store_job_load(engine->store, match->id, &job))
        jobs_cancel(engine, &job, "its pool was shut down");
    return true;
}

void overrides_shutdown(struct hosted_pool *pool, bool now)
{
    pool_shutdown(&pool->core, now);
    pools_save(pool);
    struct sweep *sweep = &pool->cancelling;
    if (!now || sweep->task.active)
        return;
    *sweep = (struct sweep){
        .selector = {.pool = pool->name, .states = STATES_UNFINISHED, .uid = ANY_USER},
        .visit = cancel_job,
    };
    sweep_init(pool->engine, sweep);
    task_start_now(pool->engine, &sweep->task);
}

bool overrides_reopen(struct hosted_pool *pool, struct error *error)
{
    if (!check_not_cancelling(pool, error))
        return false;
    pool_reopen(&pool->core, engine_now(pool->engine));
    schedules_review(pool->engine);
    pools_save(pool);
    if (pool->settings.prestart)
        pool_prestart(&pool->core, engine_now(pool->engine));
    return true;
}
