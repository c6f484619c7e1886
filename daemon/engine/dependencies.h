/* Jobs that wait for other jobs.
 *
 * A job counts its edges that are pending and those that are broken: it is skipped while one is
 * broken, and ready once none is either. When a parent ends, or is retried, it is noted as
 * unsettled, and a task brings its edges in line with how it then stands. That changes children,
 * which are noted in turn, so a cascade needs no recursion, and the same code skips and revives. */
#pragma once

#include "daemon/core/ordered_set.h"
#include "daemon/engine/context.h"
#include "daemon/store/edges.h"
#include "daemon/store/jobs.h"

/* False if dependencies_refresh() has to wait until dependencies_are_settling() ends. */
bool dependencies_can_refresh(const struct job *job);
/* Brings a job's own edges up to date, in the store and in its counts. */
void dependencies_refresh(struct job *job);
/* A job whose success this one needed and did not get, and that is pruned; 0 if there is none. No
 * retry can revive a job that has one. */
int64_t dependencies_pruned_failure(int64_t id);
/* Has the dependants of a batch looked at, since its members have changed. */
void dependencies_review_batch(int64_t id);
/* Begins to watch jobs, and takes up what an earlier daemon left unsettled. */
void dependencies_resume(void);
/* Whether some job's end may have yet to reach all its dependants. */
bool dependencies_are_settling(void);
/* Whether that is the cause of the change that a watch is being told of. */
bool dependencies_are_applying(void);
/* Rises whenever a job with dependencies becomes unfinished. */
int64_t dependencies_arrivals(void);
