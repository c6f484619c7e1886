/* A running job's slot, its $POOLD_SLOT. The jobs of a batch with a limit are numbered among
 * themselves, and all others within their pool. A job gets its worker's number where it can. */
#pragma once

#include "daemon/engine/pools.h"
#include "daemon/store/jobs.h"

/* For a job that is about to start. `worker` is its worker's number, or 0. */
int64_t job_slots_choose(const struct job *job, int64_t worker);
/* To be called when a job has started or stopped running, and for each that runs at start-up. */
void job_slots_account_for(const struct job *job);
/* Whether any worker of the pool could give its own number to a job of no batch with a limit. */
bool job_slots_follow_workers(const struct hosted_pool *pool);
void job_slots_clear(void);
