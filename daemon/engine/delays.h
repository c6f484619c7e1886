/* Jobs and schedules that wait for a time: a queue for each clock, with a timer for its head. */
#pragma once

#include <uv.h>

#include "daemon/core/delay_queue.h"
#include "daemon/engine/task.h"
#include "daemon/store/jobs.h"

/* In the queues, a schedule goes by its id plus this. */
#define DELAY_SCHEDULE_IDS (INT64_C(1) << 62)

struct delay_timer {
    enum delay_clock clock;
    struct delay_queue queue;
    int64_t armed_for; /* DELAY_NEVER if it is off; 0 if it is to be set whatever the head */
    int fd;
    uv_poll_t poll;
    struct task release;
};

struct delays {
    struct delay_timer timers[DELAY_CLOCKS];
};

bool delays_open(struct engine *engine, struct error *error);
void delays_clear(struct delays *delays);
void delays_close(struct delays *delays);

/* Rounded down, so a time that it has reached has truly come. */
struct now delays_now(void);
/* The moment to count this wait from. Unless there is none, the boot clock is rounded up: the two
 * clocks tick apart, and the wait must not be short by the wall clock's stamps. */
struct now delays_origin(int64_t wait);
/* Up to a millisecond out, but a boot time gives the same wall time at each call: for showing. */
struct now delays_now_steady(void);

/* Sets the job's due time to `delay` from now. */
void delays_set(const struct engine *engine, struct job *job, int64_t delay);
/* Sets a new job's due time from its `delay` or `at`, unless that has come. */
void delays_set_first(const struct engine *engine, struct job *job);
/* Files a waiting job under its due time, if it has one. */
void delays_add(struct engine *engine, const struct job *job);
void delays_remove(struct engine *engine, const struct job *job);
/* Sets the timers, once a turn. */
void delays_arm(struct engine *engine);
