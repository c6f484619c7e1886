/* schedule.add and schedule.add_many */
#include <stdlib.h>

#include "common/json.h"
#include "common/limits.h"
#include "daemon/api/handlers.h"
#include "daemon/api/schedule_record.h"
#include "daemon/engine/definitions.h"

#define TIMES_SHOWN 3

/* One schedule of a request. */
struct entry {
    uint64_t given;
    struct buffer name;
    int64_t replace;
    struct schedule_spec timing;
    struct job_spec job;
    struct schedule_rules rules;
};

static const struct field entry_fields[] = {
    {"name", FIELD_NAME, offsetof(struct entry, name), .required = true},
    {"replace", FIELD_BOOL, .offset = offsetof(struct entry, replace)},
};
static const struct field_table entry_table = FIELD_TABLE(entry_fields);

static void entry_free(struct entry *entry)
{
    buffer_free(&entry->name);
    fields_free(&schedule_fields, &entry->timing);
    fields_free(&job_fields, &entry->job);
}

static struct definition definition_of(const struct call *call, const struct entry *entry)
{
    return (struct definition){call->uid, entry->name.data, &entry->timing, &entry->job};
}

static bool read_entry(const struct call *call, const json_t *params, struct entry *entry,
                       struct definition_plan *plan, struct error *error)
{
    const struct field_target targets[] = {
        {&entry_table, entry}, {&schedule_fields, &entry->timing}, {&job_fields, &entry->job}};
    if (!fields_read(params, targets, COUNT_OF(targets), error))
        return false;
    for (size_t i = 0; i < job_fields.count; i++)
        if (!schedule_check_job_field(&entry->job, i, error))
            return false;
    fields_default(&schedule_fields, &entry->timing);
    fields_default(&job_fields, &entry->job);
    const struct definition definition = definition_of(call, entry);
    plan->replace = entry->replace;
    if (!job_spec_check(&entry->job, error) || !definition_check(&definition, plan, error))
        return false;
    entry->rules = plan->rules;
    return true;
}

static const struct hosted_schedule *add_entry(const struct call *call, const struct entry *entry)
{
    const struct definition definition = definition_of(call, entry);
    return definition_add(&definition, &entry->rules);
}

bool schedule_add_method(struct call *call, const json_t *params, struct error *error)
{
    struct entry entry __attribute__((cleanup(entry_free))) = {0};
    return read_entry(call, params, &entry, &(struct definition_plan){0}, error) &&
           call_reply(call, schedule_record(add_entry(call, &entry)));
}

static json_t *describe(const struct entry *entry, enum definition_change change)
{
    static const char *const changes[] = {"added", "replaced", "unchanged"};
    struct schedule series;
    schedule_begin(&series, &entry->rules, delays_now_steady());
    return json_pack("{ss ss so}", "name", entry->name.data, "change", changes[change], "times",
                     schedule_record_times(&series, TIMES_SHOWN));
}

/* Describes each in `results`, up to the first that is refused. */
static bool read_entries(const struct call *call, const json_t *list, struct entry *entries,
                         json_t *results, struct error *error)
{
    struct definition_plan plan = {0};
    json_auto_t *names = json_object();
    for (size_t i = 0; i < json_array_size(list); i++) {
        if (!read_entry(call, json_array_get(list, i), &entries[i], &plan, error))
            return false;
        if (json_object_get(names, entries[i].name.data))
            return error_set(error, ERROR_INVALID, "name: %s is given twice", entries[i].name.data);
        json_object_set_new(names, entries[i].name.data, json_true());
        json_array_append_new(results, describe(&entries[i], plan.change));
    }
    return true;
}

bool schedule_add_many_method(struct call *call, const json_t *params, struct error *error)
{
    struct many_params {
        uint64_t given;
        const json_t *schedules;
        int64_t check;
    } read = {0};
    static const struct field fields[] = {
        {"schedules", FIELD_JSON, offsetof(struct many_params, schedules), .required = true},
        {"check", FIELD_BOOL, .offset = offsetof(struct many_params, check)}};
    if (!PARAMS_READ(params, fields, &read, error))
        return false;
    const size_t count = json_array_size(read.schedules);
    if (!json_is_array(read.schedules))
        return error_set(error, ERROR_INVALID, "schedules: expected an array");
    if (count > LIMIT_BULK_JOBS)
        return error_set(error, ERROR_TOO_LARGE, "schedules: %zu is past the limit of %d at once",
                         count, LIMIT_BULK_JOBS);
    AUTO_FREE struct entry *entries = xcalloc(count + 1, sizeof(*entries));
    json_auto_t *results = json_array();
    const bool good = read_entries(call, read.schedules, entries, results, error);
    for (size_t i = 0; i < count; i++) {
        if (good && !read.check)
            add_entry(call, &entries[i]);
        entry_free(&entries[i]);
    }
    if (good)
        return call_reply(call, json_pack("{sO}", "schedules", results));
    call_fail_with(call, 0, error,
                   json_pack("{sI}", "index", (json_int_t)json_array_size(results)));
    return true;
}
