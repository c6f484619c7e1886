/* Hands a job to an executor. A job that runs as another user waits here until that user has been
 * looked up, and so do a stop, a pause and the signals that come for it meanwhile. */
#pragma once

#include "daemon/backend/backend.h"
#include "daemon/engine/lookup.h"
#include "daemon/engine/pools.h"

struct launcher {
    const struct backend *backend;
    struct executor *executor; /* NULL once it is gone */
    struct hosted_pool *pool;
    /* Reports an attempt that has ended before it reached the executor. */
    void (*ended)(void *launcher, const struct outcome *outcome);
    /* Reports that the executor can have no allocation. */
    void (*gone)(void *launcher, const char *why);
    /* While the user is looked up: */
    bool ahead;
    struct lookup *lookup;
    struct job job;
    uint64_t signals; /* bit N - 1 for signal N */
    struct tree_timing timing;
};

/* Writes a queued job's request in its place on the pool's board. False if it cannot start from
 * there, as when its user must be looked up first. */
bool launcher_fill_board(const struct hosted_pool *pool, struct job *job, size_t place);

/* The longest that a stop of the job may take. */
int64_t launcher_stop_time(const struct hosted_pool *pool, const struct job *job);

/* For a new executor of a pool that reuses allocations. */
void launcher_allocate(struct launcher *launcher);
/* Takes the job. */
void launcher_run(struct launcher *launcher, struct job *job, bool ahead);
void launcher_stop(struct launcher *launcher, enum ending ending);
void launcher_signal(struct launcher *launcher, int number);
void launcher_adjust(struct launcher *launcher, struct tree_timing timing);
/* Drops a job that waits here, and lets go of the executor. */
void launcher_release(struct launcher *launcher);
