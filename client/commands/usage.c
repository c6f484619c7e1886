#include <stdio.h>

#include "client/io/json.h"
#include "client/io/output.h"
#include "client/io/report.h"
#include "client/jobs/selector.h"
#include "client/view/table.h"
#include "client/view/timestamp.h"

static struct usage_options {
    uint64_t given;
    int64_t by;
} options;

static const char *const groupings[] = {"user", "pool", "name", NULL};

static const struct field fields[] = {
    {"by", FIELD_CHOICE, offsetof(struct usage_options, by), .choices = groupings,
     .help = "What each row is for, if not a user"},
};

static void add_row(struct table *table, const json_t *row)
{
    static const char *const times[] = {"wait_seconds", "run_seconds", "cpu_seconds",
                                        "gpu_seconds"};
    table_cell(table, NULL, json_get_text(row, groupings[options.by]));
    table_number(table, row, "jobs");
    table_number(table, row, "failures");
    for (size_t i = 0; i < COUNT_OF(times); i++)
        table_cell(table, NULL,
                   json_get_ms(row, times[i]) ? elapsed_format(json_get_ms(row, times[i])).text
                                              : "");
    char hours[32];
    snprintf(hours, sizeof(hours), "%.2f", (double)json_get_ms(row, "memory_gib_seconds") / 3.6e6);
    table_cell(table, NULL, hours);
}

static int usage_run(struct invocation *invocation)
{
    static const char *const titles[] = {"USER", "POOL", "NAME"};
    const struct column columns[] = {
        {titles[options.by], .shrinks = true},
        {"JOBS", .right = true},
        {"FAILED", .right = true},
        {"WAIT", .right = true},
        {"RUN", .right = true},
        {"CPU", .right = true},
        {"GPU", .right = true},
        {"GIB-HOURS", .right = true},
    };
    json_t *params = selector_read(invocation, 0);
    json_object_set_new(params, "by", json_string(groupings[options.by]));
    json_auto_t *result = rpc_read(invocation->conn, "usage.get", params);
    const json_t *rows = json_object_get(result, "usage");
    if (invocation->json)
        output_json(rows);
    else
        table_print_array(columns, COUNT_OF(columns), rows, add_row);
    if (json_array_size(rows) == 0 && !invocation->json && output_is_terminal())
        report_note("no job that has run matches");
    return 0;
}

const struct command command_usage = {
    .name = "usage",
    .topic = TOPIC_WATCHING,
    .summary = "Add up what jobs have used, also pruned ones",
    .details = "WAIT, RUN, CPU and GPU are sums of time. GIB-HOURS is memory by time: what a job\n"
               "reserved, or else its peak. Only root sees other users' jobs.\n",
    .examples = "poolctl usage --since monday\n"
                "poolctl usage --by name --user ana --since 30d\n",
    .groups = {OPTION_GROUP("Options", fields, &options), &selector_usage_group},
    .run = usage_run,
};
