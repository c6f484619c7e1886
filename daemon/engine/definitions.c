#include "daemon/engine/definitions.h"

#include <stdlib.h>

#include "common/json.h"
#include "common/limits.h"
#include "daemon/config/timing.h"
#include "daemon/config/zone.h"
#include "daemon/engine/ceilings.h"
#include "daemon/engine/resources.h"
#include "daemon/engine/submit.h"
#include "daemon/engine/users.h"

static void encode(const struct definition *definition, enum definition_part part,
                   struct buffer *text)
{
    json_auto_t *object = json_object();
    if (part == PART_TIMING)
        fields_write_given(&schedule_fields, definition->timing, object);
    else
        job_spec_write_part(definition->job, part == PART_PRIVATE, object);
    json_append(text, object);
}

/* Returns a bit for each part that differs from the stored one. */
static unsigned compare_parts(const struct hosted_schedule *schedule,
                              const struct definition *definition, bool write)
{
    struct store *store = engine->store;
    unsigned differing = 0;
    for (enum definition_part part = 0; part < PART_COUNT; part++) {
        AUTO_BUFFER struct buffer old = {0};
        AUTO_BUFFER struct buffer new = {0};
        store_schedule_get_part(store, schedule->row.id, part, &old);
        encode(definition, part, &new);
        if (strcmp(buffer_text(&old), buffer_text(&new)) == 0)
            continue;
        differing |= 1U << part;
        if (write)
            store_schedule_put_part(store, schedule->row.id, part, &new);
    }
    return differing;
}

/* A removed one starts afresh, but for the run that it still has. */
static void begin(struct hosted_schedule *schedule, const struct schedule_rules *rules)
{
    schedule_begin(&schedule->core, rules, delays_origin(rules->initial_delay + rules->offset));
    schedule->core.running = schedule->row.job != 0;
    schedule->row.removed = false;
    schedule->row.last_job = schedule->row.last_success_at = 0;
}

/* `schedule` is the one of that name, or NULL. */
static struct hosted_schedule *define(struct hosted_schedule *schedule,
                                      const struct definition *definition,
                                      const struct schedule_rules *rules, bool from_file)
{
    const bool fresh = !schedule || schedule->row.removed;
    if (!schedule)
        schedule = schedules_create(definition->uid, definition->name);
    const unsigned changed = compare_parts(schedule, definition, true);
    if (!fresh && !changed && schedule->row.from_file == from_file)
        return schedule;
    if (fresh)
        begin(schedule, rules);
    else if (changed & 1U << PART_TIMING)
        schedule_configure(&schedule->core, rules, delays_now());
    if (schedule->fault)
        schedules_read_rules(schedule);
    free(schedule->row.pool);
    schedule->row.pool = xstrdup(buffer_text(&definition->job->pool));
    schedule->row.from_file = from_file;
    schedules_save(schedule);
    return schedule;
}

bool definition_check_editable(const struct hosted_schedule *schedule, struct error *error)
{
    if (!schedule->row.from_file)
        return true;
    const struct config *config = engine->config;
    const char *file = engine->paths->config;
    for (size_t i = 0; i < config->schedule_count; i++)
        if (strcmp(config->schedules[i].name, schedule->row.name) == 0)
            file = config->schedules[i].file;
    return error_set(error, ERROR_INVALID, "schedule %s comes from %s; change it there, and reload",
                     schedule->row.name, file);
}

static bool check_room(int64_t uid, int64_t planned, struct error *error)
{
    if ((int64_t)schedules_count() + planned >= LIMIT_SCHEDULES)
        return error_set(error, ERROR_REJECTED, "the daemon has its limit of %d schedules",
                         LIMIT_SCHEDULES);
    return users_is_owner(uid) ||
           store_schedule_count(engine->store, uid) + planned < LIMIT_SCHEDULES_OF_USER ||
           error_set(error, ERROR_REJECTED, "you have the limit of %d schedules for one user",
                     LIMIT_SCHEDULES_OF_USER);
}

static bool check_name_free(const struct definition *definition, struct definition_plan *plan,
                            struct error *error)
{
    const struct hosted_schedule *existing = schedules_find(definition->uid, definition->name);
    plan->change = DEFINITION_ADDED;
    if (!existing)
        return check_room(definition->uid, plan->new_names++, error);
    if (existing->row.removed)
        return true;
    if (!definition_check_editable(existing, error))
        return false;
    plan->change =
        compare_parts(existing, definition, false) ? DEFINITION_REPLACED : DEFINITION_UNCHANGED;
    return plan->replace || plan->change == DEFINITION_UNCHANGED ||
           error_set(error, ERROR_INVALID, "there is a schedule %s already; --replace changes it",
                     definition->name);
}

bool definition_check(const struct definition *definition, struct definition_plan *plan,
                      struct error *error)
{
    struct timing_fault faults[TIMING_FAULTS_MAX];
    if (timing_read(definition->timing, definition->uid, definition->name, &plan->rules, faults)) {
        *error = faults->error;
        return false;
    }
    if (definition->timing->user.length && !users_is_owner(definition->uid))
        return error_set(error, ERROR_DENIED, "user: only root may give it");
    const struct hosted_pool *pool = pools_require(definition->job->pool.data, error);
    return pool && users_check_allowed(definition->uid, pool, error) &&
           users_check_grace(definition->uid, pool, definition->job, error) &&
           ceilings_check(definition->uid, pool, definition->job, error) &&
           submit_check_pool(pool, definition->job, error) &&
           resources_check(definition->job, &pool->settings, error) &&
           check_name_free(definition, plan, error);
}

struct hosted_schedule *definition_add(const struct definition *definition,
                                       const struct schedule_rules *rules)
{
    return define(schedules_find(definition->uid, definition->name), definition, rules, false);
}

static void apply(const struct schedule_config *config, struct buffer *warnings)
{
    const struct definition definition = {engine->account.uid, config->name, &config->timing,
                                          &config->job};
    struct hosted_schedule *existing = schedules_find(definition.uid, definition.name);
    if (existing && !existing->row.from_file && !existing->row.removed)
        buffer_printf(warnings, "schedule %s: the file's replaces the one that was added by hand\n",
                      config->name);
    struct error error;
    if (!resources_check(&config->job, NULL, &error))
        buffer_printf(warnings, "schedule %s is suspended: %s\n", config->name, error.message);
    define(existing, &definition, &config->rules, true)->in_config = true;
}

void definitions_apply_config(struct buffer *warnings)
{
    if (engine->failure) /* the recovery will do it */
        return;
    zones_refresh();
    for (size_t i = 0; i < engine->config->schedule_count; i++)
        apply(&engine->config->schedules[i], warnings);
    schedules_end_reload();
}
