#include "client/view/details.h"

#include <stdio.h>

#include "client/io/json.h"
#include "client/io/output.h"
#include "client/view/job.h"
#include "client/view/timestamp.h"
#include "common/instant.h"
#include "common/job_fields.h"
#include "common/text.h"

static void print_coloured(const char *colour, const char *text)
{
    if (colour && output_has_colour())
        printf("%s%s" COLOUR_RESET "\n", colour, text);
    else
        puts(text);
}

void details_heading(const char *title)
{
    putchar('\n');
    print_coloured(COLOUR_BOLD, title);
}

void details_row(int width, const char *label, const char *colour, const char *format, ...)
{
    AUTO_BUFFER struct buffer text = {0}, safe = {0};
    va_list values;
    va_start(values, format);
    buffer_vprintf(&text, format, values);
    va_end(values);
    if (text.length == 0)
        return;
    text_escape(&safe, text.data, text.length);
    printf("%-*s  ", width, label);
    print_coloured(colour, safe.data);
}

void details_bytes(int width, const char *label, const json_t *value)
{
    AUTO_BUFFER struct buffer bytes = json_to_buffer(value);
    details_row(width, label, NULL, "%s", buffer_text(&bytes));
}

void details_sentence(int width, const char *label, const char *sentence)
{
    AUTO_BUFFER struct buffer local = {0};
    const int length = (int)strlen(time_format(0).text);
    while (*sentence) {
        struct short_text word;
        int64_t ms = 0;
        snprintf(word.text, sizeof word.text, "%.*s", length, sentence);
        const bool is_time = *sentence >= '0' && *sentence <= '9' &&
                             instant_parse(word.text, &ms, &(struct error){0}) &&
                             strcmp(time_format(ms).text, word.text) == 0;
        if (is_time)
            buffer_printf(&local, "%s", timestamp_with_day(ms).text);
        else
            buffer_append(&local, sentence, 1);
        sentence += is_time ? length : 1;
    }
    details_row(width, label, NULL, "%s", buffer_text(&local));
}

static json_t *find_nested(const json_t *object, const char *name)
{
    for (const char *dot; (dot = strchr(name, '.')); name = dot + 1) {
        AUTO_FREE char *group = xasprintf("%.*s", (int)(dot - name), name);
        object = json_object_get(object, group);
    }
    return json_object_get(object, name);
}

static void append_number(struct buffer *out, enum field_type type, const json_t *value)
{
    if (type == FIELD_DURATION)
        buffer_printf(out, "%s", duration_format(json_to_ms(value)).text);
    else if (type == FIELD_SIZE)
        buffer_printf(out, "%s", size_format(json_integer_value(value)).text);
    else if (type == FIELD_AMOUNT)
        buffer_printf(out, "%.15g", json_number_value(value));
    else if (type == FIELD_UMASK)
        buffer_printf(out, "%03llo", (unsigned long long)json_integer_value(value));
    else
        buffer_printf(out, "%lld", json_integer_value(value));
}

static void append_refs(struct buffer *out, const json_t *refs)
{
    size_t i;
    const json_t *ref;
    json_array_foreach (refs, i, ref) {
        buffer_printf(out, "%s", i ? "," : "");
        if (!json_bytes_read(ref, out))
            append_number(out, FIELD_INT, ref);
    }
}

void details_append_field(struct buffer *out, const struct field *field, const json_t *object)
{
    json_t *value = find_nested(object, field->name);
    if (json_is_null(value)) {
        /* A worker's settings have no default, so there null says only that it is not set. */
        if (field->unbounded && !text_starts_with(field->name, "worker."))
            buffer_printf(out, "%s", field->type == FIELD_DURATION ? "none" : "unbounded");
    } else if (json_is_boolean(value)) {
        buffer_printf(out, "%s", json_is_true(value) ? "true" : "false");
    } else if (json_is_number(value)) {
        append_number(out, field->type, value);
    } else if (field->type == FIELD_REFS || field->type == FIELD_LIST) {
        append_refs(out, value);
    } else if (field->type == FIELD_WORDS) {
        job_append_words(out, value);
    } else if (field->type == FIELD_ENV || field->type == FIELD_COUNTS) {
        /* Variables' values may be secrets; --json has them. */
        const char *name, *separator = "";
        const json_t *entry;
        json_object_foreach (value, name, entry) {
            buffer_printf(out, "%s%s", separator, name);
            if (json_is_integer(entry))
                buffer_printf(out, "=%lld", json_integer_value(entry));
            separator = ", ";
        }
    } else {
        json_bytes_read(value, out);
    }
}

void details_field(int width, const struct field *field, const json_t *object)
{
    AUTO_BUFFER struct buffer value = {0};
    details_append_field(&value, field, object);
    details_row(width, field->name, NULL, "%s", buffer_text(&value));
}

void details_job_settings(int width, const json_t *job)
{
    static const bool shown_elsewhere[JOB_FIELD_COUNT] = {
        [JOB_ARGV] = true,     [JOB_COMMAND] = true, [JOB_ARGS] = true,
        [JOB_POOL] = true,     [JOB_NAME] = true,    [JOB_CWD] = true,
        [JOB_BASE_ENV] = true, [JOB_ENV] = true,     [JOB_BATCH] = true};
    for (size_t i = 0; i < job_fields.count; i++) {
        const struct field *field = &job_fields.fields[i];
        if (!shown_elsewhere[i] && !json_is_false(json_object_get(job, field->name)))
            details_field(width, field, job);
    }
}
