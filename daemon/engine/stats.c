#include "daemon/engine/stats.h"

#include "common/clock.h"

void stats_init(struct pool_stats *stats, int64_t now)
{
    *stats = (struct pool_stats){.since = clock_wall_ms(), .first = now, .last = now};
}

void stats_free(struct pool_stats *stats)
{
    histogram_free(&stats->wait);
    histogram_free(&stats->run);
}

void stats_sample(struct pool_stats *stats, const struct pool *pool, int64_t now)
{
    stats->busy_ms += stats->running * (now - stats->last);
    stats->worker_ms += stats->workers * (now - stats->last);
    stats->running = pool->running;
    stats->workers = pool->workers;
    stats->last = now;
}

void stats_note_start(struct pool_stats *stats, const struct attempt *attempt)
{
    histogram_add(&stats->wait, attempt->queued_at ? attempt->started_at - attempt->queued_at : 0);
}

void stats_note_end(struct pool_stats *stats, const struct attempt *attempt)
{
    stats->ended[attempt->state]++;
    if (attempt->slot)
        histogram_add(&stats->run, attempt->finished_at - attempt->started_at);
}
