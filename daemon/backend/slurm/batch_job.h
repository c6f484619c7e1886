/* Turns a pool's settings, and a job's needs, into an intent and the arguments of sbatch. */
#pragma once

#include "daemon/backend/backend.h"
#include "daemon/backend/slurm/intent.h"

/* `launch` is NULL for an allocation that is reused. Both outputs start zeroed. Each call draws a
 * new token. */
void batch_job_build(const struct pool_settings *pool, const struct account *account,
                     const struct launch *launch, struct intent *intent, struct buffer *sbatch);
/* The `reuse` of an intent that is made now. It differs if the settings or the program do. */
int64_t batch_job_reuse_mark(const struct pool_settings *pool);
