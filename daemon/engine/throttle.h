/* A pool's `rate` and `start_when`. */
#pragma once

#include "common/pool_fields.h"
#include "daemon/core/wait_reason.h"

struct throttle {
    int64_t last_start; /* see core/rate.h */
    int64_t wake_at;    /* by the engine's clock, if it has kept a job back in this turn; else 0 */
    /* The latest look at the machine. It allows one job more than ran then. */
    int64_t load, memory_available;
    int64_t looked_at, running;
};

bool throttle_is_set(const struct pool_settings *settings);
/* Why a pool with so many running jobs may start no other now. */
enum wait_reason throttle_check(struct throttle *throttle, const struct pool_settings *settings,
                                int64_t running);

/* The time of a rated pool's last start is stored, so that a restart does not hurry the next. */
void throttle_load(struct throttle *throttle, const char *pool);
void throttle_note_start(struct throttle *throttle, const char *pool, int64_t rate, int64_t at);
