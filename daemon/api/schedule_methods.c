#include <stdlib.h>

#include "common/instant.h"
#include "common/json.h"
#include "common/limits.h"
#include "daemon/api/methods.h"
#include "daemon/engine/definitions.h"
#include "daemon/engine/users.h"

#define PAGE_SCHEDULES 200
#define PAGE_BYTES (1 << 20)

struct schedule_params {
    uint64_t given;
    struct buffer name;
    int64_t count, replace;
};

#define AT(member) .offset = offsetof(struct schedule_params, member)

static void put(json_t *record, const char *key, json_t *value)
{
    json_object_set_new_nocheck(record, key, value);
}

static json_t *job_id(int64_t id)
{
    return id ? json_integer(id) : json_null();
}

static json_t *next_run(const struct schedule *core)
{
    const struct now now = delays_now_steady();
    int64_t time = schedule_wall_time(core, schedule_deadline(core), now);
    if (time > now.wall && time != SCHEDULE_NEVER)
        return json_time(time);
    time = 0;
    if (!core->running || core->rules.timing != TIMING_FIXED_DELAY)
        schedule_forecast(core, now, &time, 1);
    return json_time(time);
}

static void put_state(json_t *record, const struct hosted_schedule *schedule)
{
    const struct schedule_row *row = &schedule->row;
    const char *state = "active";
    struct error why = {0};
    json_t *next = json_null();
    if (schedule->core.mode == SCHEDULE_STOPPED) {
        state = "stopped";
        error_set(&why, ERROR_REJECTED, "job %lld ended as %s, and on_failure is stop",
                  (long long)row->stopped_job, state_name((enum job_state)row->stopped_state));
    } else if (schedule->core.mode == SCHEDULE_PAUSED) {
        state = "paused";
    } else if (!schedules_check_able(schedule, &why)) {
        state = "suspended";
    } else {
        next = next_run(&schedule->core);
    }
    put(record, "state", json_string(state));
    put(record, "reason", json_sentence(why.message));
    put(record, "next_run_at", next);
}

static void put_history(json_t *record, const struct hosted_schedule *schedule)
{
    const struct schedule_row *row = &schedule->row;
    put(record, "job", job_id(row->job));
    put(record, "last_job", job_id(row->last_job));
    put(record, "last_state",
        row->last_job ? json_string(state_name((enum job_state)row->last_state)) : json_null());
    put(record, "last_finished_at", json_time(row->last_job ? row->last_finished_at : 0));
    put(record, "runs", json_integer(schedule->core.runs));
    put(record, "missed_runs", json_integer(schedule->core.missed));
    put(record, "owed_runs", json_integer(schedule->core.owed));
}

json_t *schedule_describe(const struct hosted_schedule *schedule)
{
    json_t *record =
        json_pack("{ss ss so ss}", "name", schedule->row.name, "pool", schedule->row.pool, "owner",
                  json_sentence(users_name(schedule->engine, schedule->row.uid)), "source",
                  schedule->row.from_file ? "file" : "client");
    struct schedule_spec timing = {0};
    struct job_spec job = {0};
    put_state(record, schedule);
    put_history(record, schedule);
    definition_load_timing(schedule, &timing);
    definition_load_job(schedule, PART_JOB, &job);
    fields_write_all(&schedule_fields, &timing, record);
    fields_write_given(&job_fields, &job, record);
    if (!timing.user.length)
        json_object_set(record, "user", json_object_get(record, "owner"));
    fields_free(&schedule_fields, &timing);
    fields_free(&job_fields, &job);
    return record;
}

static bool check_job(const struct job_spec *job, struct error *error)
{
    for (size_t i = 0; i < job_fields.count; i++)
        if (!schedule_check_job_field(job, i, error))
            return false;
    return job_spec_check(job, error);
}

bool schedule_add_method(struct call *call, const json_t *params, struct error *error)
{
    static const struct field fields[] = {{"name", FIELD_NAME, AT(name), .required = true},
                                          {"replace", FIELD_BOOL, AT(replace)}};
    static const struct field_table table = FIELD_TABLE(fields);
    struct schedule_params own = {0};
    struct schedule_spec timing = {0};
    struct job_spec job = {0};
    const struct field_target targets[] = {
        {&table, &own}, {&schedule_fields, &timing}, {&job_fields, &job}};
    const struct hosted_schedule *schedule = NULL;
    if (fields_read(params, targets, COUNT_OF(targets), error) && check_job(&job, error)) {
        fields_default(&schedule_fields, &timing);
        fields_default(&job_fields, &job);
        const struct definition definition = {call->uid, own.name.data, &timing, &job};
        schedule = definition_add(call->engine, &definition, own.replace, error);
    }
    for (size_t i = 0; i < COUNT_OF(targets); i++)
        fields_free(targets[i].table, targets[i].record);
    return schedule && call_reply(call, schedule_describe(schedule));
}

bool schedule_list_method(struct call *call, const json_t *params, struct error *error)
{
    static const struct field fields[] = {{"cursor", FIELD_LABEL, AT(name)}};
    struct schedule_params read = {0};
    const bool good = PARAMS_READ(params, fields, &read, error);
    AUTO_BUFFER struct buffer cursor = read.name; /* UID/NAME */
    if (!good)
        return false;
    const bool sees_all = users_is_owner(call->engine, call->uid);
    const char *slash = strchr(buffer_text(&cursor), '/');
    const struct hosted_schedule *next = schedules_after(
        call->engine, sees_all ? strtoll(buffer_text(&cursor), NULL, 10) : call->uid,
        slash ? slash + 1 : "");
    AUTO_BUFFER struct buffer page = {0};
    buffer_printf(&page, "{\"schedules\":[");
    for (int count = 0; next && count < PAGE_SCHEDULES && page.length < PAGE_BYTES; count++) {
        if (!sees_all && next->row.uid != call->uid) {
            next = NULL;
            break;
        }
        json_auto_t *record = schedule_describe(next);
        buffer_printf(&page, "%s", count ? "," : "");
        json_append(&page, record);
        buffer_free(&cursor);
        buffer_printf(&cursor, "%lld/%s", (long long)next->row.uid, next->row.name);
        next = schedules_after(call->engine, next->row.uid, next->row.name);
    }
    json_auto_t *more = next ? json_string(cursor.data) : json_null();
    buffer_printf(&page, "],\"cursor\":");
    json_append(&page, more);
    buffer_printf(&page, "}");
    return call_reply_text(call, &page);
}

/* Root names another user's as OWNER/NAME. */
static struct hosted_schedule *find(const struct call *call, const char *name)
{
    const char *slash = strrchr(name, '/');
    if (!slash || !users_is_owner(call->engine, call->uid))
        return schedules_find(call->engine, call->uid, name);
    AUTO_BUFFER struct buffer owner = {0};
    buffer_set(&owner, name, (size_t)(slash - name));
    if (strcmp(buffer_text(&owner), call->engine->account.name) == 0)
        return schedules_find(call->engine, call->uid, slash + 1);
    const int64_t uid = store_user_by_name(call->engine->store, &owner);
    return uid ? schedules_find(call->engine, uid, slash + 1) : NULL;
}

/* Reads `name`, and `count` if there is a place for it. */
static struct hosted_schedule *read_schedule(const struct call *call, const json_t *params,
                                             int64_t *count, struct error *error)
{
    static const struct field fields[] = {
        {"name", FIELD_LABEL, AT(name), .required = true},
        {"count", FIELD_INT, AT(count), .min = 1, .max = LIMIT_FORECAST}};
    struct schedule_params read = {.count = 5};
    const bool good = params_read(params, fields, count ? 2 : 1, &read, error);
    AUTO_BUFFER struct buffer name = read.name;
    if (!good)
        return NULL;
    if (count)
        *count = read.count;
    struct hosted_schedule *schedule = find(call, name.data);
    if (schedule && !schedule->row.removed)
        return schedule;
    error_set(error, ERROR_NOT_FOUND, "there is no schedule \"%s\"", name.data);
    return NULL;
}

bool schedule_get_method(struct call *call, const json_t *params, struct error *error)
{
    const struct hosted_schedule *schedule = read_schedule(call, params, NULL, error);
    return schedule && call_reply(call, schedule_describe(schedule));
}

bool schedule_next_method(struct call *call, const json_t *params, struct error *error)
{
    int64_t wanted, times[LIMIT_FORECAST];
    const struct hosted_schedule *schedule = read_schedule(call, params, &wanted, error);
    if (!schedule)
        return false;
    if (schedule->fault)
        return schedules_check_able(schedule, error);
    const size_t count =
        schedule_forecast(&schedule->core, delays_now_steady(), times, (size_t)wanted);
    json_t *list = json_array(), *result = json_pack("{so}", "times", list);
    for (size_t i = 0; i < count && times[i] <= INSTANT_MAX; i++)
        json_array_append_new(list, json_time(times[i]));
    put_state(result, schedule);
    return call_reply(call, result);
}

bool schedule_remove_method(struct call *call, const json_t *params, struct error *error)
{
    struct hosted_schedule *schedule = read_schedule(call, params, NULL, error);
    if (!schedule || !definition_check_editable(schedule, error))
        return false;
    json_t *result =
        json_pack("{ss so}", "name", schedule->row.name, "job", job_id(schedule->row.job));
    schedules_remove(schedule);
    return call_reply(call, result);
}

bool schedule_pause_method(struct call *call, const json_t *params, struct error *error)
{
    struct hosted_schedule *schedule = read_schedule(call, params, NULL, error);
    if (!schedule)
        return false;
    schedule_pause(&schedule->core);
    schedules_save(schedule);
    return call_reply(call, schedule_describe(schedule));
}

bool schedule_resume_method(struct call *call, const json_t *params, struct error *error)
{
    struct hosted_schedule *schedule = read_schedule(call, params, NULL, error);
    if (!schedule)
        return false;
    schedule_resume(&schedule->core, delays_now());
    schedules_save(schedule);
    return call_reply(call, schedule_describe(schedule));
}

bool schedule_run_method(struct call *call, const json_t *params, struct error *error)
{
    struct hosted_schedule *schedule = read_schedule(call, params, NULL, error);
    return schedule && schedules_run_now(schedule, error) &&
           call_reply(call, json_pack("{so}", "id", job_id(schedule->row.job)));
}
