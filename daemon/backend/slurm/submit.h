/* Submits an allocation to Slurm: steps 1 and 2 of executor.h. */
#pragma once

#include "daemon/backend/slurm/executor.h"

/* `launch` is NULL if it is to be reused. */
void submit_start(struct executor *executor, const struct pool_settings *settings,
                  const struct account *account, const struct launch *launch);
