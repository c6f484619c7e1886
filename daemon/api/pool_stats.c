/* pool.stats */
#include "common/json.h"
#include "daemon/api/handlers.h"
#include "daemon/api/record.h"
#include "daemon/engine/pools.h"

static json_t *percentile(const struct histogram *histogram, int percent)
{
    return histogram->count ? json_seconds(histogram_percentile(histogram, percent)) : json_null();
}

static json_t *describe_histogram(const struct histogram *histogram)
{
    json_t *buckets = json_array();
    json_int_t count = 0;
    for (size_t i = 0; i < HISTOGRAM_BOUNDS; i++) {
        count += histogram->coarse[i];
        json_array_append_new(buckets, json_pack("[oI]", json_seconds(histogram_bounds[i]), count));
    }
    return json_pack("{sI so so so so so so}", "count", (json_int_t)histogram->count, "sum",
                     json_seconds(histogram->sum), "p50", percentile(histogram, 50), "p90",
                     percentile(histogram, 90), "p99", percentile(histogram, 99), "max",
                     percentile(histogram, 100), "buckets", buckets);
}

static json_t *describe(struct hosted_pool *pool)
{
    struct pool_stats *stats = &pool->stats;
    stats_sample(stats, &pool->core, engine_now());
    return json_pack("{ss so so so so so so so}", "name", pool->name, "since",
                     json_time(stats->since), "seconds", json_seconds(stats->last - stats->first),
                     "busy_seconds", json_seconds(stats->busy_ms), "worker_seconds",
                     json_seconds(stats->worker_ms), "attempts", record_of_states(stats->ended),
                     "wait", describe_histogram(&stats->wait), "run",
                     describe_histogram(&stats->run));
}

bool pool_stats_method(struct call *call, const json_t *params, struct error *error)
{
    AUTO_BUFFER struct buffer name = {0};
    const struct hosted_pool *only = NULL;
    if (!params_read_text(params, PARAM("pool", FIELD_NAME, ), &name, error) ||
        (name.length && !(only = pools_require(name.data, error))))
        return false;
    json_t *pools = json_array();
    struct hosted_pool *pool;
    POOLS_FOREACH (pool)
        if (!only || pool == only)
            json_array_append_new(pools, describe(pool));
    return call_reply(call, json_pack("{so}", "pools", pools));
}
