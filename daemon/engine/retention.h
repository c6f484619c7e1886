/* Prunes by `retain` and `retain_jobs`. It runs on a timer that only the end of a job sets. */
#pragma once

#include "daemon/engine/prune.h"
#include "daemon/engine/task.h"

struct retention {
    uv_timer_t timer;
    int64_t timer_due;  /* by the wall clock; 0 if it is off */
    int64_t age_due;    /* when the next job will be too old; 0 if none will */
    bool kept_expired;  /* some job is too old, but has dependants */
    int64_t rest_until; /* by the wall clock: keeps fruitless runs rare */
    /* A run: */
    struct sweep sweep;
    struct pruning pruning;
    int64_t began_at;
    bool by_age, reclaiming;
};

/* Has every job looked at soon: at start-up and after a reload. */
void retention_restart(struct engine *engine);
void retention_note_end(struct engine *engine);
