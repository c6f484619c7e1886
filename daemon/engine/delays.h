/* Jobs that wait for a time: a queue for each clock, with a timer for its head alone. */
#pragma once

#include <time.h>
#include <uv.h>

#include "daemon/core/ordered_set.h"
#include "daemon/engine/task.h"
#include "daemon/store/jobs.h"

struct delay_queue {
    clockid_t clock;
    struct ordered_set due; /* keyed by due time */
    int64_t armed_for;      /* 0 if the timer is off */
    int timer_fd;
    uv_poll_t poll;
    struct task release;
};

struct delays {
    struct delay_queue boot, wall;
};

bool delays_open(struct engine *engine, struct error *error);
void delays_clear(struct delays *delays);
void delays_close(struct delays *delays);

/* Sets the job's due time to `delay` from now. */
void delays_set(const struct engine *engine, struct job *job, int64_t delay);
/* Files a waiting job under its due time, if it has one. */
void delays_add(struct engine *engine, const struct job *job);
void delays_remove(struct engine *engine, const struct job *job);
/* Sets the timers, once a turn. */
void delays_arm(struct engine *engine);
