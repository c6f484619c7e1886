#include "client/crontab/earlier.h"

#include "client/io/json.h"
#include "client/io/report.h"
#include "client/view/details.h"
#include "common/schedule_fields.h"

/* A record has every key of a schedule, and only the given fields of its job. */
static void append_value(struct buffer *out, const struct field *field, const json_t *object)
{
    details_append_field(out, field, object);
    if (!json_has(object, field->name))
        buffer_set_text(out, field->fallback ? field->fallback : "");
}

static void compare(struct buffer *out, const struct field_table *table, const json_t *old,
                    const json_t *new)
{
    for (const struct field *field = table->fields; field < table->fields + table->count; field++) {
        AUTO_BUFFER struct buffer before = {0}, after = {0};
        append_value(&before, field, old);
        append_value(&after, field, new);
        if (!(field->tags & TAG_PRIVATE) && strcmp(field->name, "user") != 0 &&
            !buffer_equal(&before, &after))
            buffer_printf(out, "%s%s from \"%.200s\" to \"%.200s\"", out->length ? ", " : "",
                          field->name, buffer_text(&before), buffer_text(&after));
    }
}

void earlier_report_change(const json_t *schedule, const json_t *existing)
{
    const char *name = json_get_text(schedule, "name");
    AUTO_BUFFER struct buffer changes = {0};
    compare(&changes, &schedule_fields, json_object_get(existing, name), schedule);
    compare(&changes, &job_fields, json_object_get(existing, name), schedule);
    report_note("schedule %s: this changes %s", name,
                changes.length ? changes.data : "its variables or its stdin");
}

void earlier_report_dropped(const char *origin, const json_t *schedules, const json_t *existing)
{
    json_auto_t *wanted = json_bytes(origin, strlen(origin));
    json_auto_t *rest = json_copy(json_iterable(existing));
    ARRAY_FOREACH (schedule, schedules)
        json_object_del(rest, json_get_text(schedule, "name"));
    const char *name;
    json_t *old;
    json_object_foreach (rest, name, old)
        if (json_equal(wanted, json_object_get(old, "origin")))
            report_warning("schedule %s came from %s too, which has no such line now; it goes on "
                           "until `poolctl schedule rm %s`",
                           name, origin, name);
}
