/* Jobs and schedules that wait for a time: a queue for each clock, with a timer for its head. */
#pragma once

#include "daemon/core/schedule.h"
#include "daemon/engine/task.h"
#include "daemon/store/jobs.h"

/* In the queues, a schedule goes by its id plus this. */
#define DELAY_SCHEDULE_IDS (INT64_C(1) << 62)

struct deadline {
    enum delay_clock clock;
    int64_t due; /* or SCHEDULE_NEVER */
};

/* The task is started whenever something is due. It is to call delays_take_due(). */
bool delays_open(struct task *task, struct error *error);
void delays_clear(void);
void delays_close(void);

/* Rounded down, so a time that it has reached has truly come. */
struct now delays_now(void);
/* The moment to count this wait from. Unless there is none, the boot clock is rounded up: the two
 * clocks tick apart, and the wait must not be short by the wall clock's stamps. */
struct now delays_origin(int64_t wait);
/* Up to a millisecond out, but a boot time gives the same wall time at each call: for showing. */
struct now delays_now_steady(void);
/* How often the wall clock has been set. */
int64_t delays_clock_changes(void);

/* Sets the job's due time to `delay` from now. */
void delays_set(struct job *job, int64_t delay);
/* The same by its `delay`, or by its `at` if that is later than `now`. */
void delays_set_from_spec(struct job *job, int64_t now);
struct deadline delays_deadline_of(const struct job *job);

void delays_add(struct deadline deadline, int64_t id);
void delays_remove(struct deadline deadline, int64_t id);
/* Takes out an id whose time has come; 0 if there is none. */
int64_t delays_take_due(void);
/* Sets the timers, once a turn. */
void delays_arm(void);
