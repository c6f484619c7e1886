#include "client/metrics/metrics.h"

#include "client/io/json.h"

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

/* Up to where more labels may follow. */
static void begin_sample(struct buffer *out, const char *name, const char *suffix,
                         const json_t *pool)
{
    buffer_printf(out, "poold_pool_%s%s{pool=\"%s\"", name, suffix, json_get_text(pool, "name"));
}

static void write_plain(struct buffer *out, const json_t *pools, const char *type,
                        const struct metric *metrics, size_t count)
{
    for (const struct metric *metric = metrics; metric < metrics + count; metric++) {
        metric_head(out, "pool_", metric->name, type, metric->help);
        ARRAY_FOREACH (pool, pools) {
            begin_sample(out, metric->name, "", pool);
            metric_end(out, json_object_get(pool, metric->key));
        }
    }
}

static void write_states(struct buffer *out, const json_t *pools)
{
    static const char *const states[] = {"running", "paused", "shutdown", "stop", "terminated"};
    metric_head(out, "pool_", "state", "gauge", "1 for the state that the pool is in.");
    ARRAY_FOREACH (pool, pools)
        for (size_t j = 0; j < COUNT_OF(states); j++) {
            begin_sample(out, "state", "", pool);
            buffer_printf(out, ",state=\"%s\"} %d\n", states[j],
                          json_text_is(pool, "state", states[j]));
        }
}

static void write_attempts(struct buffer *out, const json_t *pools)
{
    static const char *const results[] = {"succeeded", "failed",      "timed-out",
                                          "cancelled", "interrupted", "lost"};
    metric_head(out, "pool_", "attempts_total", "counter", "Attempts that ended, by result.");
    ARRAY_FOREACH (pool, pools)
        for (size_t j = 0; j < COUNT_OF(results); j++) {
            begin_sample(out, "attempts_total", "", pool);
            buffer_printf(out, ",result=\"%s\"} %lld\n", results[j],
                          json_get_int(json_object_get(pool, "attempts"), results[j]));
        }
}

static void write_histogram(struct buffer *out, const struct metric *metric, const json_t *pool)
{
    const json_t *histogram = json_object_get(pool, metric->key);
    ARRAY_FOREACH (bucket, json_object_get(histogram, "buckets")) {
        begin_sample(out, metric->name, "_bucket", pool);
        buffer_printf(out, ",le=\"%g\"", json_number_value(json_array_get(bucket, 0)));
        metric_end(out, json_array_get(bucket, 1));
    }
    begin_sample(out, metric->name, "_bucket", pool);
    buffer_printf(out, ",le=\"+Inf\"");
    metric_end(out, json_object_get(histogram, "count"));
    begin_sample(out, metric->name, "_sum", pool);
    metric_end(out, json_object_get(histogram, "sum"));
    begin_sample(out, metric->name, "_count", pool);
    metric_end(out, json_object_get(histogram, "count"));
}

void metrics_of_pools(struct buffer *out, const json_t *pools, const json_t *stats)
{
    write_states(out, pools);
    write_plain(out, pools, "gauge", gauges, COUNT_OF(gauges));
    write_plain(out, pools, "counter", stored_counters, COUNT_OF(stored_counters));
    write_plain(out, stats, "counter", time_counters, COUNT_OF(time_counters));
    write_attempts(out, stats);
    for (size_t i = 0; i < COUNT_OF(histograms); i++) {
        metric_head(out, "pool_", histograms[i].name, "histogram", histograms[i].help);
        ARRAY_FOREACH (pool, stats)
            write_histogram(out, &histograms[i], pool);
    }
}
