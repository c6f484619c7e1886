/* Keeps each pool's turns in line with its settings, the time, and the jobs that its users have. */
#pragma once

#include "daemon/engine/pools.h"

/* Before a dispatch. A change of how jobs are divided has the queue read anew from the store. */
void fairness_review(struct hosted_pool *pool);
/* At start-up, before the pool has any job. */
void fairness_load(struct hosted_pool *pool);
/* To be called before the first of the user's jobs is queued. */
struct pool_user *fairness_user(const struct hosted_pool *pool, int64_t uid);
/* Counts a job in by its record, with 1, or out, with -1. */
void fairness_count(const struct job *job, int64_t sign);
/* After a job's start or end. A user's recent use is stored only once it has grown, or aged. */
void fairness_save(const struct job *job);
