#include "client/view/job_columns.h"

#include "client/io/json.h"
#include "client/io/report.h"
#include "client/view/job.h"
#include "client/view/timestamp.h"
#include "common/text.h"

enum kind { PLAIN, STATE, EXIT, COMMAND, TIME, START, SECONDS, RUN_TIME, WAIT_TIME, MEMORY };

struct job_column {
    const char *name, *member;
    enum kind kind;
    struct column layout;
};

#define COLUMN(name, heading, member, kind, ...)                                                   \
    {name, member, kind, {.title = heading, __VA_ARGS__}},
static const struct job_column columns[] = {JOB_COLUMN_ROWS(COLUMN)};

#define NAME(name, ...) name,
const char *const job_column_names[] = {JOB_COLUMN_ROWS(NAME) NULL};

const struct job_column *job_column_find(const char *name)
{
    AUTO_BUFFER struct buffer known = {0}, list = {0};
    for (size_t i = 0; i < COUNT_OF(columns); i++) {
        if (text_same_word(name, columns[i].name) ||
            (*name && text_same_word(name, columns[i].member)))
            return &columns[i];
        buffer_append_word(&known, columns[i].name);
    }
    const char *meant = text_nearest(name, &known);
    if (meant)
        report_die(EX_USAGE, "there is no column '%s'; did you mean '%s'?", name, meant);
    text_list(&list, &known);
    report_die(EX_USAGE, "there is no column '%s', only %s", name, list.data);
}

const char *job_column_name(const struct job_column *column)
{
    return column->name;
}

struct column job_column_layout(const struct job_column *column)
{
    return column->layout;
}

json_t *job_column_value(const struct job_column *column, const json_t *job)
{
    const char *member = column->member;
    if (column->kind == RUN_TIME || column->kind == WAIT_TIME) {
        const int64_t ms = column->kind == RUN_TIME ? job_run_ms(job) : job_wait_ms(job);
        return ms < 0 ? NULL : json_seconds(ms);
    }
    if (column->kind == EXIT && json_has(job, "signal"))
        return json_string(job_status(job).text);
    if (column->kind == COMMAND) {
        AUTO_BUFFER struct buffer command = job_command(job);
        return json_bytes(buffer_text(&command), command.length);
    }
    if (column->kind == MEMORY)
        member = json_has(job, "peak_memory_bytes") ? "peak_memory_bytes" : "max_rss_bytes";
    return json_has(job, member) ? json_incref(json_object_get(job, member)) : NULL;
}

static void append_value(struct buffer *text, enum kind kind, const json_t *value)
{
    if (kind == MEMORY)
        buffer_set_text(text, size_format(json_integer_value(value)).text);
    else if (kind >= SECONDS)
        buffer_set_text(text, elapsed_format(json_to_ms(value)).text);
    else if (!json_bytes_read(value, text))
        json_append(text, value);
}

void job_column_show(const struct job_column *column, const json_t *job, struct table *table)
{
    json_auto_t *value = job_column_value(column, job);
    AUTO_BUFFER struct buffer text = {0};
    if (column->kind == START && job_standstill(job))
        buffer_set_text(&text, job_standstill(job));
    else if (column->kind == START || column->kind == TIME)
        buffer_set_text(&text, timestamp_brief(job, column->member).text);
    else if (value)
        append_value(&text, column->kind, value);
    table_cell(table, column->kind == STATE ? job_colour(job) : NULL, buffer_text(&text));
}
