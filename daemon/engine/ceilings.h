/* A pool's `ceilings`, which only root passes. core/turns.h applies running_per_user. */
#pragma once

#include "daemon/engine/pools.h"

/* Refuses a spec whose given fields ask for more. */
bool ceilings_check(int64_t uid, const struct hosted_pool *pool, const struct job_spec *spec,
                    struct error *error);
/* Whether queued_per_user allows one more job. */
bool ceilings_have_room(int64_t uid, const struct hosted_pool *pool);
bool ceilings_check_room(int64_t uid, const struct hosted_pool *pool, struct error *error);

/* Whether any applies to what this user's jobs do once they run. Only then do the next two count.
 */
bool ceilings_bind(int64_t uid, const struct hosted_pool *pool);
/* Lowers the job's time and output to them, at its submit and again at each start. */
void ceilings_lower(const struct hosted_pool *pool, struct job *job);
/* For a job that has named no figure for its memory; UNBOUNDED if there is none. */
int64_t ceilings_memory(int64_t uid, const struct hosted_pool *pool);

/* How long a job may keep its worker, with its pauses. Root may have given it a longer timeout. */
int64_t ceilings_time(const struct hosted_pool *pool, const struct job *job);
