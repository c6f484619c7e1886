/* A batch's limit on how many of its jobs are queued or running, and its rate. Its other jobs wait
 * here, and go as they would from a pool's queue: higher priority first, then lower id. A batch
 * with a rate has one job queued at most, and only once that may start. */
#pragma once

#include "daemon/engine/task.h"
#include "daemon/store/jobs.h"

/* The task is started whenever a job may have its turn. It is to call batch_limits_next(). */
void batch_limits_open(struct task *task);
void batch_limits_clear(void);

/* Whether the limit keeps this job from the queue. */
bool batch_limits_hold_back(const struct job *job);
/* Whether it is the rate that keeps the batch's jobs back, rather than the limit. */
bool batch_limits_is_pacing(int64_t batch);
void batch_limits_note_start(const struct job *job);
/* Adds or removes a job that is queued, or that waits for nothing but the limit. */
void batch_limits_add(const struct job *job);
void batch_limits_remove(const struct job *job);
/* To be called when the batch may have room for a job that waits. */
void batch_limits_recheck(int64_t batch);
/* A job to review: its turn has come, or it is to give it up to a higher priority. 0 if none. */
int64_t batch_limits_next(void);
bool batch_limits_have_waiting(void);
/* The first jobs that wait for the batch's limit, up to `most`. Returns how many there are. */
int64_t batch_limits_list_waiting(int64_t batch, int64_t most, int64_t *jobs);
