/* Text is written as JSON has it, which YAML reads as a quoted string. */
#include "client/crontab/yaml.h"

#include <stdio.h>

#include "client/io/json.h"
#include "client/io/output.h"
#include "client/io/report.h"
#include "client/view/details.h"

static void append_text(struct buffer *out, const struct crontab_line *line, const json_t *text)
{
    if (json_is_object(text))
        report_die(EX_USAGE,
                   "%s:%zu: a config file is UTF-8, and this line or a variable above it is not",
                   line->file, line->number);
    output_append_json(out, text);
}

static void append_variables(struct buffer *out, const struct crontab_line *line, json_t *env)
{
    const char *name;
    const json_t *value;
    json_object_foreach (env, name, value) {
        json_auto_t *key = json_string(name);
        buffer_printf(out, "\n      ");
        append_text(out, line, key);
        buffer_printf(out, ": ");
        append_text(out, line, value);
    }
}

static void append_field(struct buffer *out, const struct crontab_line *line,
                         const struct field *field, const json_t *schedule)
{
    json_t *value = json_object_get(schedule, field->name);
    if (!value)
        return;
    buffer_printf(out, "    %s:%s", field->name, field->type == FIELD_ENV ? "" : " ");
    if (field->type == FIELD_ENV)
        append_variables(out, line, value);
    else if (field->type == FIELD_LIST || field->type == FIELD_COUNTS || field->type == FIELD_SIZE)
        output_append_json(out, value);
    else if (field_is_number(field))
        details_append_field(out, field, schedule);
    else
        append_text(out, line, value);
    buffer_printf(out, "\n");
}

void yaml_print(const struct crontab *crontab, const json_t *schedules)
{
    AUTO_BUFFER struct buffer out = {0};
    buffer_printf(&out, "schedules:\n");
    ARRAY_FOREACH (schedule, schedules) {
        const struct crontab_line *line = &crontab->lines[schedule_at];
        buffer_printf(&out, "  \"%s\":\n", json_get_text(schedule, "name"));
        for (size_t i = 0; i < schedule_fields.count; i++)
            append_field(&out, line, &schedule_fields.fields[i], schedule);
        for (size_t i = 0; i < job_fields.count; i++)
            if (i != JOB_NAME)
                append_field(&out, line, &job_fields.fields[i], schedule);
    }
    fputs(out.data, stdout);
}
