/* `schedules` and `schedule show` */
#include "client/cli/command.h"
#include "client/io/json.h"
#include "client/io/output.h"
#include "client/io/report.h"
#include "client/rpc/rpc.h"
#include "client/view/details.h"
#include "client/view/job.h"
#include "client/view/notices.h"
#include "client/view/table.h"
#include "client/view/timestamp.h"
#include "common/notice_fields.h"
#include "common/schedule_fields.h"

enum { LABEL = 13, RUNS_SHOWN = 10, RUNS_FETCHED = 100 };

static struct buffer timing_of(const json_t *schedule)
{
    struct buffer text = {0};
    if (json_has(schedule, "every"))
        buffer_printf(&text, "every %s", duration_format(json_get_ms(schedule, "every")).text);
    else if (json_has(schedule, "fixed_delay"))
        buffer_printf(&text, "%s apart",
                      duration_format(json_get_ms(schedule, "fixed_delay")).text);
    else
        buffer_printf(&text, "%s", json_get_text(schedule, "cron"));
    if (json_has(schedule, "timezone"))
        buffer_printf(&text, " %s", json_get_text(schedule, "timezone"));
    if (json_get_ms(schedule, "offset"))
        buffer_printf(&text, " +%s", duration_format(json_get_ms(schedule, "offset")).text);
    return text;
}

static const char *state_colour(const json_t *schedule)
{
    if (json_text_is(schedule, "state", "active"))
        return COLOUR_GREEN;
    return json_has(schedule, "reason") ? COLOUR_RED : COLOUR_YELLOW;
}

static void add_schedule(struct table *table, const json_t *schedule)
{
    AUTO_BUFFER struct buffer timing = timing_of(schedule);
    table_owned_name(table, schedule, "owner");
    table_cell(table, state_colour(schedule), json_get_text(schedule, "state"));
    table_cell(table, NULL, timing.data);
    table_cell(table, NULL, timestamp_brief(schedule, "next_run_at").text);
    table_number(table, schedule, "job");
    const char *last = json_get_text(schedule, "last_state");
    table_cell(table, *last ? job_state_colour(last) : NULL, last);
    table_number(table, schedule, "runs");
    table_number(table, schedule, "missed_runs");
    AUTO_BUFFER struct buffer command = job_command(schedule);
    table_cell(table, NULL, buffer_text(&command));
}

static int schedules_run(struct invocation *invocation)
{
    static const struct column columns[] = {
        {.title = "SCHEDULE"},   {.title = "STATE"},        {.title = "WHEN"},
        {.title = "NEXT"},       {"JOB", .right = true},    {.title = "LAST"},
        {"RUNS", .right = true}, {"MISSED", .right = true}, {"COMMAND", .shrinks = true},
    };
    json_auto_t *schedules = rpc_list_all(invocation->conn, "schedule.list", "schedules");
    if (invocation->json) {
        output_json(schedules);
        return 0;
    }
    if (json_array_size(schedules) == 0) {
        report_note("there are no schedules; see 'poolctl help schedule add'");
        return 0;
    }
    table_print_array(columns, COUNT_OF(columns), schedules, add_schedule);
    ARRAY_FOREACH (schedule, schedules) {
        notices_warn("schedule", schedule);
        if (json_has(schedule, "reason"))
            report_warning("schedule %s is %s: %s", json_get_text(schedule, "name"),
                           json_get_text(schedule, "state"), json_get_text(schedule, "reason"));
    }
    return 0;
}

const struct command command_schedules = {
    .name = "schedules",
    .topic = TOPIC_SCHEDULES,
    .summary = "List the schedules",
    .details = "JOB is the run that has not ended, and LAST how the one before it did. MISSED\n"
               "counts the times that got no run. 'poolctl schedule show NAME' lists its runs.\n",
    .examples = "poolctl schedules\n"
                "poolctl schedules --json | jq -r '.[] | select(.last_state == \"failed\").name'\n",
    .run = schedules_run,
};

/* Newest first. Root's listing also has other users' jobs of that name. */
static json_t *recent_runs(struct conn *conn, const json_t *schedule)
{
    json_auto_t *page = rpc_read(conn, "job.list",
                                 json_pack("{sO ss si}", "name", json_object_get(schedule, "name"),
                                           "order", "newest", "limit", RUNS_FETCHED));
    json_t *runs = json_array();
    ARRAY_FOREACH (job, json_object_get(page, "jobs"))
        if (json_array_size(runs) < RUNS_SHOWN &&
            json_text_is(job, "user", json_get_text(schedule, "user")))
            json_array_append(runs, job);
    return runs;
}

static void add_run(struct table *table, const json_t *job)
{
    table_number(table, job, "id");
    table_cell(table, job_colour(job), json_get_text(job, "state"));
    table_cell(table, NULL, job_status(job).text);
    table_cell(table, NULL, timestamp_brief(job, "started_at").text);
    table_cell(table, NULL, job_run_time(job).text);
    table_cell(table, NULL, json_get_text(job, "reason"));
}

static void print_definition(const json_t *schedule)
{
    static const char *const keys[] = {"pool", "batch", "user", "source", "origin"};
    AUTO_BUFFER struct buffer command = job_command(schedule), timing = timing_of(schedule);
    details_row(LABEL, "schedule", COLOUR_BOLD, "%s", json_get_text(schedule, "name"));
    details_row(LABEL, "when", NULL, "%s", timing.data);
    details_row(LABEL, "command", NULL, "%s", buffer_text(&command));
    details_bytes(LABEL, "directory", json_object_get(schedule, "cwd"));
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        details_bytes(LABEL, keys[i], json_object_get(schedule, keys[i]));
}

static void print_progress(struct conn *conn, const json_t *schedule)
{
    details_row(LABEL, "state", state_colour(schedule), "%s", json_get_text(schedule, "state"));
    details_sentence(LABEL, "reason", json_get_text(schedule, "reason"));
    details_row(LABEL, "next run", NULL, "%s", timestamp_format(schedule, "next_run_at").text);
    details_row(LABEL, "last success", NULL, "%s",
                json_has(schedule, "last_success_at")
                    ? timestamp_format(schedule, "last_success_at").text
                    : "none");
    details_row(LABEL, "runs", NULL, "%lld, and %lld missed", json_get_int(schedule, "runs"),
                json_get_int(schedule, "missed_runs"));
    notices_print(LABEL, schedule);
    if (!json_has(schedule, "last_job"))
        return;
    AUTO_CALL struct call last = rpc_new(
        "job.get", json_pack("{sO}", "id", json_object_get(schedule, "last_job")), RESEND_READ);
    rpc_finish(conn, &last); /* it may be pruned */
    notices_print(LABEL, last.result);
}

static void print_pools_notices(struct conn *conn, const json_t *schedule)
{
    AUTO_CALL struct call pool = rpc_new(
        "pool.get", json_pack("{sO}", "pool", json_object_get(schedule, "pool")), RESEND_READ);
    rpc_finish(conn, &pool); /* it may have left the config */
    for (size_t i = 0; i < notice_fields.count; i++) {
        const struct field *field = &notice_fields.fields[i];
        AUTO_BUFFER struct buffer value = {0};
        details_append_field(&value, field, json_object_get(pool.result, "defaults"));
        if (value.length && !json_has(schedule, field->name))
            details_row(LABEL, field->name, NULL, "%s (the pool's)", value.data);
    }
}

static void print_settings(const json_t *schedule)
{
    static const enum schedule_field durations[] = {SCHEDULE_INITIAL_DELAY, SCHEDULE_JITTER};
    details_heading("Settings");
    for (size_t i = 0; i < COUNT_OF(durations); i++)
        if (json_get_ms(schedule, schedule_fields.fields[durations[i]].name))
            details_field(LABEL, &schedule_fields.fields[durations[i]], schedule);
    details_field(LABEL, &schedule_fields.fields[SCHEDULE_MISSED], schedule);
    details_field(LABEL, &schedule_fields.fields[SCHEDULE_ON_FAILURE], schedule);
    details_job_settings(LABEL, schedule);
}

static int schedule_show_run(struct invocation *invocation)
{
    static const struct column columns[] = {
        {"JOB", .right = true}, {.title = "STATE"},      {"EXIT", .right = true},
        {.title = "STARTED"},   {"TIME", .right = true}, {"REASON", .shrinks = true},
    };
    const char *name = invocation->operands[0];
    json_auto_t *schedule = rpc_read(invocation->conn, "schedule.get",
                                     json_pack("{so}", "name", json_bytes(name, strlen(name))));
    json_auto_t *runs = recent_runs(invocation->conn, schedule);
    if (invocation->json) {
        json_object_set(schedule, "recent_runs", runs);
        output_json(schedule);
        return 0;
    }
    print_definition(schedule);
    print_progress(invocation->conn, schedule);
    print_settings(schedule);
    print_pools_notices(invocation->conn, schedule);
    if (json_array_size(runs) > 0) {
        details_heading("Recent runs");
        table_print_array(columns, COUNT_OF(columns), runs, add_run);
    }
    return 0;
}

const struct command command_schedule_show = {
    .name = "schedule show",
    .topic = TOPIC_SCHEDULES,
    ONE_OPERAND("NAME"),
    .summary = "Show a schedule's definition and its recent runs",
    .examples = "poolctl schedule show backup\n",
    .run = schedule_show_run,
};
