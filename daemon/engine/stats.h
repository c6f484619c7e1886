/* What a pool has done since this daemon began to host it. It is kept in memory only. */
#pragma once

#include "daemon/core/pool.h"
#include "daemon/engine/histogram.h"
#include "daemon/store/jobs.h"

struct pool_stats {
    int64_t since;              /* on the wall clock */
    int64_t first, last;        /* samples, on the engine's clock */
    int64_t running, workers;   /* at the last sample */
    int64_t busy_ms, worker_ms; /* those two, summed over time */
    int64_t ended[STATE_COUNT];
    struct histogram wait, run;
};

void stats_init(struct pool_stats *stats, int64_t now);
void stats_free(struct pool_stats *stats);
/* Once a turn is enough, since a pool changes only during one. */
void stats_sample(struct pool_stats *stats, const struct pool *pool, int64_t now);
void stats_note_start(struct pool_stats *stats, const struct attempt *attempt);
void stats_note_end(struct pool_stats *stats, const struct attempt *attempt);
