/* Prunes by `retain` and `retain_jobs`. It runs on a timer that only the end of a job sets. */
#pragma once

#include "daemon/engine/prune.h"
#include "daemon/engine/task.h"
#include "daemon/store/jobs.h"

/* Jobs that a client is still to read, and that are spared meanwhile. */
struct retention_pin {
    LIST_ENTRY(retention_pin) link;
    struct id_range ids;
    int64_t uid;   /* or ANY_USER */
    int64_t batch; /* 0 for any */
    bool active;
    bool used; /* it has spared a job */
};

struct retention {
    LIST_HEAD(, retention_pin) pins;
    uv_timer_t timer;
    int64_t timer_due;  /* by the wall clock; 0 if it is off */
    int64_t age_due;    /* when the next job will be too old; 0 if none will */
    bool kept_expired;  /* some job is too old, but has dependants */
    int64_t rest_until; /* by the wall clock: keeps fruitless runs rare */
    /* A run: */
    struct sweep sweep;
    struct pruning pruning;
    int64_t began_at;
    int64_t pinned; /* passed over so far; newer jobs are not to go in their stead */
    bool by_age, reclaiming;
};

/* At start-up. It leaves clients a moment to come back and pin their jobs again. */
void retention_start(struct engine *engine);
/* Has every job looked at soon. */
void retention_restart(struct engine *engine);
void retention_note_end(struct engine *engine);
void retention_pin(struct engine *engine, struct retention_pin *pin);
/* Harmless if it is not active. */
void retention_unpin(struct engine *engine, struct retention_pin *pin);
