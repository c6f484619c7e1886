#include <stdlib.h>

#include "common/json.h"
#include "common/limits.h"
#include "daemon/api/handlers.h"
#include "daemon/api/record.h"
#include "daemon/api/schedule_record.h"
#include "daemon/engine/definitions.h"
#include "daemon/engine/users.h"
#include "daemon/store/users.h"

#define PAGE_SCHEDULES 200
#define PAGE_BYTES (1 << 20)

struct schedule_params {
    uint64_t given;
    struct buffer name;
    int64_t count;
};

#define AT(member) .offset = offsetof(struct schedule_params, member)

/* NULL after the last that the caller may see. */
static const struct hosted_schedule *visible_after(const struct call *call, int64_t uid,
                                                   const char *name)
{
    const bool sees_all = users_is_owner(call->uid);
    const struct hosted_schedule *next = schedules_after(sees_all ? uid : call->uid, name);
    return next && (sees_all || next->row.uid == call->uid) ? next : NULL;
}

bool schedule_list_method(struct call *call, const json_t *params, struct error *error)
{
    AUTO_BUFFER struct buffer cursor = {0}; /* UID/NAME */
    if (!params_read_text(params, PARAM("cursor", FIELD_LABEL, ), &cursor, error))
        return false;
    const char *slash = strchr(buffer_text(&cursor), '/');
    const struct hosted_schedule *next =
        visible_after(call, strtoll(buffer_text(&cursor), NULL, 10), slash ? slash + 1 : "");
    AUTO_BUFFER struct buffer page = {0};
    buffer_printf(&page, "{\"schedules\":[");
    for (int count = 0; next && count < PAGE_SCHEDULES && page.length < PAGE_BYTES; count++) {
        json_auto_t *record = schedule_record(next);
        buffer_printf(&page, "%s", count ? "," : "");
        json_append(&page, record);
        buffer_free(&cursor);
        buffer_printf(&cursor, "%lld/%s", (long long)next->row.uid, next->row.name);
        next = visible_after(call, next->row.uid, next->row.name);
    }
    json_auto_t *more = next ? json_string(cursor.data) : json_null();
    buffer_printf(&page, "],\"cursor\":");
    json_append(&page, more);
    buffer_printf(&page, "}");
    return call_reply_text(call, &page);
}

static struct hosted_schedule *find(const struct call *call, const char *name)
{
    int64_t uid = call->uid;
    return users_take_prefix(&uid, &name) ? schedules_find(uid, name) : NULL;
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
    return schedule && call_reply(call, schedule_record(schedule));
}

bool schedule_next_method(struct call *call, const json_t *params, struct error *error)
{
    int64_t wanted;
    const struct hosted_schedule *schedule = read_schedule(call, params, &wanted, error);
    if (!schedule)
        return false;
    if (schedule->fault)
        return schedules_check_able(schedule, error);
    json_t *result =
        json_pack("{so}", "times", schedule_record_times(&schedule->core, (size_t)wanted));
    schedule_record_add_state(result, schedule);
    return call_reply(call, result);
}

bool schedule_remove_method(struct call *call, const json_t *params, struct error *error)
{
    struct hosted_schedule *schedule = read_schedule(call, params, NULL, error);
    if (!schedule || !definition_check_editable(schedule, error))
        return false;
    json_t *result =
        json_pack("{ss so}", "name", schedule->row.name, "job", integer_or_null(schedule->row.job));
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
    return call_reply(call, schedule_record(schedule));
}

bool schedule_resume_method(struct call *call, const json_t *params, struct error *error)
{
    struct hosted_schedule *schedule = read_schedule(call, params, NULL, error);
    if (!schedule)
        return false;
    schedule_resume(&schedule->core, delays_now());
    schedules_save(schedule);
    return call_reply(call, schedule_record(schedule));
}

bool schedule_run_method(struct call *call, const json_t *params, struct error *error)
{
    struct hosted_schedule *schedule = read_schedule(call, params, NULL, error);
    if (!schedule || !schedules_run_now(schedule, error))
        return false;
    store_set_last_job(engine->store, call->uid, schedule->row.job);
    return call_reply(call, json_pack("{sI}", "id", (json_int_t)schedule->row.job));
}
