/* Looking at pools. pool.c changes them. */
#include <stdio.h>

#include "client/member.h"
#include "client/output.h"
#include "client/report.h"
#include "client/selector.h"
#include "client/view/pool_stats.h"
#include "client/view/settings.h"
#include "client/view/sheet.h"
#include "client/view/table.h"
#include "common/pool_fields.h"

enum { LABEL = 20 };

static const char *pool_colour(const json_t *pool)
{
    if (member_has(pool, "reason"))
        return COLOUR_RED;
    return member_is(pool, "state", "running") ? COLOUR_GREEN : COLOUR_YELLOW;
}

static void add_pool(struct table *table, const json_t *pool)
{
    table_cell(table, NULL, member_text(pool, "name"));
    table_cell(table, pool_colour(pool), member_text(pool, "state"));
    char text[80];
    snprintf(text, sizeof text, "%lld (%lld-%lld)", member_int(pool, "workers"),
             member_int(pool, "core_size"), member_int(pool, "max_size"));
    table_cell(table, NULL, text);
    table_number(table, pool, "running");
    if (member_has(pool, "queue_capacity")) {
        snprintf(text, sizeof text, "%lld/%lld", member_int(pool, "queued"),
                 member_int(pool, "queue_capacity"));
        table_cell(table, NULL, text);
    } else {
        table_number(table, pool, "queued");
    }
    table_number(table, pool, "waiting");
    table_number(table, pool, "completed");
    table_number(table, pool, "rejected");
}

static int pools_run(struct invocation *invocation)
{
    static const struct column columns[] = {
        {"POOL", .shrinks = true},    {.title = "STATE"},          {"WORKERS", .right = true},
        {"RUNNING", .right = true},   {"QUEUED", .right = true},   {"WAITING", .right = true},
        {"COMPLETED", .right = true}, {"REJECTED", .right = true},
    };
    json_auto_t *result = rpc_call(invocation->link, "pool.list", NULL, RESEND_READ);
    const json_t *pools = json_object_get(result, "pools"), *pool;
    if (invocation->json) {
        output_json(pools);
        return 0;
    }
    struct table *table = table_new(columns, COUNT_OF(columns));
    size_t i;
    json_array_foreach (pools, i, pool)
        add_pool(table, pool);
    table_print(table);
    table_free(table);
    json_array_foreach (pools, i, pool)
        if (member_has(pool, "reason"))
            report_warning("pool %s: %s", member_text(pool, "name"), member_text(pool, "reason"));
    return 0;
}

const struct command command_pools = {
    .name = "pools",
    .summary = "List the pools",
    .details = "WORKERS is how many there are now, and in brackets core_size and max_size.\n",
    .examples = "poolctl pools\n"
                "poolctl pools --json | jq 'map(.queued) | add'\n",
    .run = pools_run,
};

static void print_status(const json_t *pool)
{
    sheet_row(LABEL, "pool", COLOUR_BOLD, "%s", member_text(pool, "name"));
    sheet_row(LABEL, "state", pool_colour(pool), "%s", member_text(pool, "state"));
    sheet_bytes(LABEL, "reason", json_object_get(pool, "reason"));
    sheet_row(LABEL, "workers", NULL, "%lld, and %lld at the peak", member_int(pool, "workers"),
              member_int(pool, "largest"));
    sheet_row(LABEL, "jobs", NULL, "%lld running, %lld queued, %lld waiting",
              member_int(pool, "running"), member_int(pool, "queued"), member_int(pool, "waiting"));
    if (member_int(pool, "blocked"))
        sheet_row(LABEL, "blocked submitters", NULL, "%lld", member_int(pool, "blocked"));
    sheet_row(LABEL, "totals", NULL,
              "%lld completed, %lld rejected, %lld discarded, %lld caller-run",
              member_int(pool, "completed"), member_int(pool, "rejected"),
              member_int(pool, "discarded"), member_int(pool, "caller_runs"));
}

static bool is_overridden(const json_t *pool, const char *key)
{
    size_t i;
    const json_t *name;
    json_array_foreach (json_object_get(pool, "overrides"), i, name)
        if (json_is_string(name) && strcmp(json_string_value(name), key) == 0)
            return true;
    return false;
}

static void print_settings(const json_t *pool)
{
    sheet_heading("Settings");
    for (size_t i = 0; i < pool_fields.count; i++) {
        const struct field *field = &pool_fields.fields[i];
        AUTO_BUFFER struct buffer value = {0};
        settings_append_value(&value, field, pool);
        if (is_overridden(pool, field->name))
            sheet_row(LABEL, field->name, COLOUR_YELLOW, "%s (override)",
                      value.length ? value.data : "none");
        else
            sheet_row(LABEL, field->name, NULL, "%s", buffer_text(&value));
    }
}

static void print_workers(const json_t *workers)
{
    static const struct column columns[] = {
        {"SLOT", .right = true}, {"PID", .right = true},       {.title = "STATE"},
        {"JOB", .right = true},  {"COMPLETED", .right = true},
    };
    sheet_heading("Workers");
    struct table *table = table_new(columns, COUNT_OF(columns));
    size_t i;
    const json_t *worker;
    json_array_foreach (workers, i, worker) {
        table_number(table, worker, "slot");
        table_number(table, worker, "pid");
        table_cell(table, member_is(worker, "state", "busy") ? COLOUR_CYAN : NULL,
                   member_text(worker, "state"));
        table_number(table, worker, "job");
        table_number(table, worker, "completed");
    }
    table_print(table);
    table_free(table);
}

static int pool_show_run(struct invocation *invocation)
{
    json_auto_t *pool = rpc_call(invocation->link, "pool.get",
                                 selector_of_pool(invocation->operands[0]), RESEND_READ);
    json_auto_t *measured = rpc_call(invocation->link, "pool.stats",
                                     selector_of_pool(invocation->operands[0]), RESEND_READ);
    json_t *stats = json_array_get(json_object_get(measured, "pools"), 0);
    if (invocation->json) {
        json_object_set(pool, "stats", stats);
        output_json(pool);
        return 0;
    }
    print_status(pool);
    pool_stats_print(LABEL, stats);
    print_settings(pool);
    if (json_array_size(json_object_get(pool, "worker_list")) > 0)
        print_workers(json_object_get(pool, "worker_list"));
    return 0;
}

const struct command command_pool_show = {
    .name = "pool show",
    .operands = "POOL",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "Show a pool's state, times, settings and workers",
    .examples = "poolctl pool show build\n",
    .run = pool_show_run,
};
