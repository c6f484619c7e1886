
#include "client/cli/command.h"
#include "client/io/json.h"
#include "client/io/output.h"
#include "client/io/report.h"
#include "client/rpc/rpc.h"
#include "client/view/job.h"
#include "client/view/table.h"
#include "client/view/timestamp.h"

static void add_timing(struct table *table, const json_t *schedule)
{
    AUTO_BUFFER struct buffer text = {0};
    if (json_has(schedule, "every"))
        buffer_printf(&text, "every %s", duration_format(json_get_ms(schedule, "every")).text);
    else if (json_has(schedule, "fixed_delay"))
        buffer_printf(&text, "%s apart",
                      duration_format(json_get_ms(schedule, "fixed_delay")).text);
    else
        buffer_printf(&text, "%s", json_get_text(schedule, "cron"));
    if (json_has(schedule, "timezone"))
        buffer_printf(&text, " %s", json_get_text(schedule, "timezone"));
    table_cell(table, NULL, text.data);
}

static void add_schedule(struct table *table, const json_t *schedule)
{
    const bool active = json_text_is(schedule, "state", "active");
    table_owned_name(table, schedule, "owner");
    table_cell(table,
               active                         ? COLOUR_GREEN
               : json_has(schedule, "reason") ? COLOUR_RED
                                              : COLOUR_YELLOW,
               json_get_text(schedule, "state"));
    add_timing(table, schedule);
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
    ARRAY_FOREACH (schedule, schedules)
        if (json_has(schedule, "reason"))
            report_warning("schedule %s is %s: %s", json_get_text(schedule, "name"),
                           json_get_text(schedule, "state"), json_get_text(schedule, "reason"));
    return 0;
}

const struct command command_schedules = {
    .name = "schedules",
    .summary = "List the schedules",
    .details = "JOB is the run that has not ended, and LAST how the one before it did. MISSED\n"
               "counts the times that got no run. 'poolctl ls --name NAME' lists the runs.\n",
    .examples = "poolctl schedules\n"
                "poolctl schedules --json | jq -r '.[] | select(.last_state == \"failed\").name'\n",
    .run = schedules_run,
};
