/* Prometheus's text format. Of its label values, only users' names need escaping. */
#include <stdio.h>

#include "client/cli/command.h"
#include "client/io/json.h"
#include "client/io/output.h"
#include "client/rpc/rpc.h"
#include "client/view/resource.h"

struct metric {
    const char *name, *key, *help;
};

static const struct metric gauges[] = {
    {"workers", "workers", "Workers now."},
    {"largest_workers", "largest", "The most workers at once."},
    {"core_size", "core_size", "The core_size setting."},
    {"max_size", "max_size", "The max_size setting."},
    {"queue_capacity", "queue_capacity", "The queue_capacity setting; +Inf for no bound."},
    {"running_jobs", "running", "Jobs on its workers."},
    {"queued_jobs", "queued", "Jobs in its queue."},
    {"waiting_jobs", "waiting", "Jobs that are not yet ready."},
    {"blocked_submitters", "blocked", "Submitters that wait for room."},
};

static const struct metric stored_counters[] = {
    {"completed_total", "completed", "Attempts that ended on its workers."},
    {"rejected_total", "rejected", "Jobs that it refused."},
    {"discarded_total", "discarded", "Jobs that it discarded."},
    {"caller_runs_total", "caller_runs", "Jobs that it had their submitter run."},
};

static const struct metric time_counters[] = {
    {"busy_seconds_total", "busy_seconds", "Time that its workers have had a job."},
    {"worker_seconds_total", "worker_seconds", "Time that its workers have lived."},
};

static const struct metric histograms[] = {
    {"wait_seconds", "wait", "Time from being ready to starting on a worker."},
    {"run_seconds", "run", "Time from starting on a worker to ending."},
};

static void print_head(const char *prefix, const char *name, const char *type, const char *help)
{
    printf("# HELP poold_%s%s %s\n# TYPE poold_%s%s %s\n", prefix, name, help, prefix, name, type);
}

/* Up to where more labels may follow. */
static void begin_sample(const char *name, const char *suffix, const json_t *pool)
{
    printf("poold_pool_%s%s{pool=\"%s\"", name, suffix, json_get_text(pool, "name"));
}

static void end_sample(const json_t *value)
{
    if (json_is_null(value))
        puts("} +Inf");
    else
        printf("} %.15g\n", json_number_value(value));
}

static void print_plain(const json_t *pools, const char *type, const struct metric *metrics,
                        size_t count)
{
    for (const struct metric *metric = metrics; metric < metrics + count; metric++) {
        print_head("pool_", metric->name, type, metric->help);
        ARRAY_FOREACH (pool, pools) {
            begin_sample(metric->name, "", pool);
            end_sample(json_object_get(pool, metric->key));
        }
    }
}

static void print_states(const json_t *pools)
{
    static const char *const states[] = {"running", "paused", "shutdown", "stop", "terminated"};
    print_head("pool_", "state", "gauge", "1 for the state that the pool is in.");
    ARRAY_FOREACH (pool, pools)
        for (size_t j = 0; j < COUNT_OF(states); j++) {
            begin_sample("state", "", pool);
            printf(",state=\"%s\"} %d\n", states[j], json_text_is(pool, "state", states[j]));
        }
}

static void print_attempts(const json_t *pools)
{
    static const char *const results[] = {"succeeded", "failed",      "timed-out",
                                          "cancelled", "interrupted", "lost"};
    print_head("pool_", "attempts_total", "counter", "Attempts that ended, by result.");
    ARRAY_FOREACH (pool, pools)
        for (size_t j = 0; j < COUNT_OF(results); j++) {
            begin_sample("attempts_total", "", pool);
            printf(",result=\"%s\"} %lld\n", results[j],
                   json_get_int(json_object_get(pool, "attempts"), results[j]));
        }
}

static void print_histogram(const struct metric *metric, const json_t *pool)
{
    const json_t *histogram = json_object_get(pool, metric->key);
    ARRAY_FOREACH (bucket, json_object_get(histogram, "buckets")) {
        begin_sample(metric->name, "_bucket", pool);
        printf(",le=\"%g\"", json_number_value(json_array_get(bucket, 0)));
        end_sample(json_array_get(bucket, 1));
    }
    begin_sample(metric->name, "_bucket", pool);
    printf(",le=\"+Inf\"");
    end_sample(json_object_get(histogram, "count"));
    begin_sample(metric->name, "_sum", pool);
    end_sample(json_object_get(histogram, "sum"));
    begin_sample(metric->name, "_count", pool);
    end_sample(json_object_get(histogram, "count"));
}

static void print_daemon_gauge(const char *name, const char *help, bool value)
{
    print_head("", name, "gauge", help);
    printf("poold_%s %d\n", name, value);
}

static void print_health(struct conn *conn)
{
    json_auto_t *info = rpc_read(conn, "daemon.info", NULL);
    print_daemon_gauge("failing", "1 while the daemon cannot write its store, and starts nothing.",
                       json_text_is(info, "state", "failing"));
    print_daemon_gauge("disk_low", "1 while its disk is too full to take a job.",
                       json_get_bool(info, "disk_low"));
}

static void print_holders(const json_t *resources)
{
    print_head("resource_", "held", "gauge", "How much of it a user's running jobs hold.");
    ARRAY_FOREACH (resource, resources) {
        json_auto_t *users = resource_by_user(resource);
        const char *name;
        const json_t *user;
        json_object_foreach (users, name, user) {
            printf("poold_resource_held{resource=\"%s\",user=\"", json_get_text(resource, "name"));
            for (const char *at = name; *at; at++) /* the daemon has escaped control characters */
                printf("%s%c", strchr("\\\"", *at) ? "\\" : "", *at);
            putchar('"');
            end_sample(json_object_get(user, "amount"));
        }
    }
}

static void print_resources(struct conn *conn)
{
    static const struct metric figures[] = {
        {"capacity", "total", "How much there is of it. Memory is in bytes."},
        {"used", "used", "How much of it running jobs hold."},
    };
    AUTO_CALL struct call call = rpc_new("resource.list", NULL, RESEND_READ);
    rpc_finish(conn, &call); /* an older daemon refuses it */
    for (const struct metric *figure = figures; figure < figures + COUNT_OF(figures); figure++) {
        print_head("resource_", figure->name, "gauge", figure->help);
        ARRAY_FOREACH (resource, json_object_get(call.result, "resources")) {
            printf("poold_resource_%s{resource=\"%s\"", figure->name,
                   json_get_text(resource, "name"));
            end_sample(json_object_get(resource, figure->key));
        }
    }
    print_holders(json_object_get(call.result, "resources"));
}

/* Gives each pool its own entry of `stats`, under the key "stats". */
static void attach_stats(const json_t *pools, const json_t *stats)
{
    json_auto_t *by_name = json_object();
    ARRAY_FOREACH (pool, stats)
        json_object_set(by_name, json_get_text(pool, "name"), pool);
    ARRAY_FOREACH (pool, pools)
        json_object_set(pool, "stats", json_object_get(by_name, json_get_text(pool, "name")));
}

static int metrics_run(struct invocation *invocation)
{
    json_auto_t *list = rpc_read(invocation->conn, "pool.list", NULL);
    json_auto_t *measured = rpc_read(invocation->conn, "pool.stats", NULL);
    const json_t *pools = json_object_get(list, "pools"),
                 *stats = json_object_get(measured, "pools");
    if (invocation->json) {
        attach_stats(pools, stats);
        output_json(pools);
        return 0;
    }
    print_health(invocation->conn);
    print_resources(invocation->conn);
    print_states(pools);
    print_plain(pools, "gauge", gauges, COUNT_OF(gauges));
    print_plain(pools, "counter", stored_counters, COUNT_OF(stored_counters));
    print_plain(stats, "counter", time_counters, COUNT_OF(time_counters));
    print_attempts(stats);
    for (size_t i = 0; i < COUNT_OF(histograms); i++) {
        print_head("pool_", histograms[i].name, "histogram", histograms[i].help);
        ARRAY_FOREACH (pool, stats)
            print_histogram(&histograms[i], pool);
    }
    return 0;
}

const struct command command_metrics = {
    .name = "metrics",
    .summary = "Print the pools' metrics as Prometheus text",
    .examples = "poolctl metrics\n",
    .run = metrics_run,
};
