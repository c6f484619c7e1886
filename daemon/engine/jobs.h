/* The one place where a job changes state. core/lifecycle.c has the rules. */
#pragma once

#include "daemon/engine/job_record.h"

/* Changes the job, stores it, and does what follows. Returns whether the event applied. `details`
 * may be NULL. A start takes the job, and leaves it zeroed. It must not be called from a watch. */
bool jobs_apply(struct job *job, enum job_event event, const struct event_details *details);
/* The same, for a job that it loads itself. */
bool jobs_apply_to(int64_t id, enum job_event event, const struct event_details *details);

/* The WAITS() of all that keeps it from the queue. */
unsigned jobs_waits(const struct job *job);
/* At start-up: counts a stored job in, and puts it where it waits. */
void jobs_load(const struct job *job);
