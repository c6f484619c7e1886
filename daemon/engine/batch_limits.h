/* A batch's limit on how many of its jobs are queued or running. The others are filed here, and go
 * as they would from a pool's queue: higher priority first, then lower id. */
#pragma once

#include "daemon/core/ordered_set.h"
#include "daemon/engine/task.h"
#include "daemon/store/jobs.h"

struct batch_limits {
    struct ordered_set filed;  /* jobs that only their batch's limit holds back */
    struct ordered_set queued; /* those that it has let go and that have yet to start, last first */
    struct ordered_set loose;  /* batches that may have room for a filed job */
    struct task release;
};

/* Whether a job that is otherwise ready has to wait for its batch's limit. */
bool batch_limits_hold_back(struct engine *engine, const struct job *job);
/* Files such a job, or takes it out. */
void batch_limits_file(struct engine *engine, const struct job *job);
void batch_limits_unfile(struct engine *engine, const struct job *job);
/* Counts a queued job in or out. */
void batch_limits_count_queued(struct engine *engine, const struct job *job, int64_t change);
/* To be called when the batch may have room for a filed job. */
void batch_limits_loosen(struct engine *engine, int64_t batch);
/* Does that for every batch, at start-up. */
void batch_limits_resume(struct engine *engine);
void batch_limits_clear(struct batch_limits *limits);
