/* Looking at pools. pool.c changes them. */
#include <stdio.h>
#include <sys/param.h>

#include "client/io/json.h"
#include "client/io/output.h"
#include "client/io/report.h"
#include "client/jobs/selector.h"
#include "client/view/details.h"
#include "client/view/table.h"
#include "client/view/timestamp.h"
#include "common/clock.h"
#include "common/pool_fields.h"

enum { LABEL = 26 };

static const char *pool_colour(const json_t *pool)
{
    if (json_has(pool, "reason"))
        return COLOUR_RED;
    return json_text_is(pool, "state", "running") ? COLOUR_GREEN : COLOUR_YELLOW;
}

static void add_pool(struct table *table, const json_t *pool)
{
    table_cell(table, NULL, json_get_text(pool, "name"));
    table_cell(table, pool_colour(pool), json_get_text(pool, "state"));
    char text[80];
    snprintf(text, sizeof text, "%lld (%lld-%lld)", json_get_int(pool, "workers"),
             json_get_int(pool, "core_size"), json_get_int(pool, "max_size"));
    table_cell(table, NULL, text);
    table_number(table, pool, "running");
    if (json_has(pool, "queue_capacity")) {
        snprintf(text, sizeof text, "%lld/%lld", json_get_int(pool, "queued"),
                 json_get_int(pool, "queue_capacity"));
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
    json_auto_t *result = rpc_read(invocation->conn, "pool.list", NULL);
    const json_t *pools = json_object_get(result, "pools");
    if (invocation->json) {
        output_json(pools);
        return 0;
    }
    table_print_array(columns, COUNT_OF(columns), pools, add_pool);
    ARRAY_FOREACH (pool, pools)
        if (json_has(pool, "reason"))
            report_warning("pool %s: %s", json_get_text(pool, "name"),
                           json_get_text(pool, "reason"));
    return 0;
}

const struct command command_pools = {
    .name = "pools",
    .topic = TOPIC_POOLS,
    .summary = "List the pools",
    .details = "WORKERS is how many there are now, and in brackets core_size and max_size.\n",
    .examples = "poolctl pools\n"
                "poolctl pools --json | jq 'map(.queued) | add'\n",
    .run = pools_run,
};

static void print_status(const json_t *pool)
{
    details_row(LABEL, "pool", COLOUR_BOLD, "%s", json_get_text(pool, "name"));
    details_row(LABEL, "state", pool_colour(pool), "%s", json_get_text(pool, "state"));
    details_bytes(LABEL, "reason", json_object_get(pool, "reason"));
    details_row(LABEL, "workers", NULL, "%lld, and %lld at the peak", json_get_int(pool, "workers"),
                json_get_int(pool, "largest"));
    details_row(LABEL, "jobs", NULL, "%lld running, %lld queued, %lld waiting",
                json_get_int(pool, "running"), json_get_int(pool, "queued"),
                json_get_int(pool, "waiting"));
    if (json_get_int(pool, "blocked"))
        details_row(LABEL, "blocked submitters", NULL, "%lld", json_get_int(pool, "blocked"));
    details_row(LABEL, "totals", NULL,
                "%lld completed, %lld rejected, %lld discarded, %lld caller-run",
                json_get_int(pool, "completed"), json_get_int(pool, "rejected"),
                json_get_int(pool, "discarded"), json_get_int(pool, "caller_runs"));
}

static struct short_text format_seconds(const json_t *histogram, const char *key)
{
    const int64_t ms = json_get_ms(histogram, key);
    return ms < 10000 ? duration_format(ms) : elapsed_format(ms);
}

static void print_times(const char *label, const json_t *histogram)
{
    const json_int_t count = json_get_int(histogram, "count");
    if (count)
        details_row(LABEL, label, NULL, "p50 %s, p90 %s, p99 %s, max %s (%lld attempt%s)",
                    format_seconds(histogram, "p50").text, format_seconds(histogram, "p90").text,
                    format_seconds(histogram, "p99").text, format_seconds(histogram, "max").text,
                    count, report_plural(count));
}

static void print_stats(const json_t *stats)
{
    const double busy = (double)json_get_ms(stats, "busy_seconds");
    const int64_t lived = json_get_ms(stats, "worker_seconds"), all = json_get_ms(stats, "seconds");
    if (!lived || !all)
        return;
    AUTO_FREE char *title = xasprintf("Since %s", timestamp_format(stats, "since").text);
    details_heading(title);
    print_times("wait time", json_object_get(stats, "wait"));
    print_times("run time", json_object_get(stats, "run"));
    details_row(LABEL, "worker use", NULL, "%.0f%% of their time; %.1f busy on average",
                100 * busy / (double)lived, busy / (double)all);
}

static bool is_overridden(const json_t *pool, const char *key)
{
    ARRAY_FOREACH (name, json_object_get(pool, "overrides"))
        if (json_is_string(name) && strcmp(json_string_value(name), key) == 0)
            return true;
    return false;
}

static void print_settings(const json_t *pool)
{
    details_heading("Settings");
    for (size_t i = 0; i < pool_fields.count; i++) {
        const struct field *field = &pool_fields.fields[i];
        AUTO_BUFFER struct buffer value = {0};
        details_append_field(&value, field, pool);
        if (is_overridden(pool, field->name))
            details_row(LABEL, field->name, COLOUR_YELLOW, "%s (override)",
                        value.length ? value.data : "none");
        else
            details_row(LABEL, field->name, NULL, "%s", buffer_text(&value));
    }
}

static void add_worker(struct table *table, const json_t *worker)
{
    table_number(table, worker, "slot");
    table_number(table, worker, "pid");
    table_cell(table, json_text_is(worker, "state", "busy") ? COLOUR_CYAN : NULL,
               json_get_text(worker, "state"));
    table_number(table, worker, "job");
    table_number(table, worker, "completed");
}

static void add_allocation(struct table *table, const json_t *worker)
{
    const int64_t left = json_get_time(worker, "ends_at") - clock_wall_ms();
    add_worker(table, worker);
    table_number(table, worker, "backend_id");
    table_cell(table, NULL, json_get_text(worker, "node"));
    table_cell(table, NULL, json_has(worker, "ends_at") ? elapsed_format(MAX(left, 0)).text : "");
}

static void print_workers(const json_t *workers)
{
    enum { LOCAL_COLUMNS = 5 };
    static const struct column columns[] = {
        {"SLOT", .right = true}, {"PID", .right = true},       {.title = "STATE"},
        {"JOB", .right = true},  {"COMPLETED", .right = true}, {"SLURM JOB", .right = true},
        {.title = "NODE"},       {"TIME LEFT", .right = true},
    };
    bool on_slurm = false;
    ARRAY_FOREACH (worker, workers)
        on_slurm |= json_has(worker, "backend_id");
    details_heading("Workers");
    table_print_array(columns, on_slurm ? COUNT_OF(columns) : LOCAL_COLUMNS, workers,
                      on_slurm ? add_allocation : add_worker);
}

static int pool_show_run(struct invocation *invocation)
{
    json_auto_t *pool =
        rpc_read(invocation->conn, "pool.get", selector_of_pool(invocation->operands[0]));
    json_auto_t *measured =
        rpc_read(invocation->conn, "pool.stats", selector_of_pool(invocation->operands[0]));
    json_t *stats = json_array_get(json_object_get(measured, "pools"), 0);
    if (invocation->json) {
        json_object_set(pool, "stats", stats);
        output_json(pool);
        return 0;
    }
    print_status(pool);
    print_stats(stats);
    print_settings(pool);
    if (json_array_size(json_object_get(pool, "worker_list")) > 0)
        print_workers(json_object_get(pool, "worker_list"));
    return 0;
}

const struct command command_pool_show = {
    .name = "pool show",
    .topic = TOPIC_POOLS,
    ONE_OPERAND("POOL"),
    .summary = "Show a pool's state, times, settings and workers",
    .examples = "poolctl pool show build\n",
    .run = pool_show_run,
};
