/* Puts a launch into the terms of sbatch and the wrapper. */
#pragma once

#include "daemon/backend/backend.h"
#include "daemon/backend/slurm_intent.h"

#define SLURM_JOB_NAME "poold"

struct slurm_order {
    struct buffer job, input; /* files of the attempt's folder */
    struct buffer sbatch;     /* its arguments */
};

/* Both outputs start zeroed. Each call draws a new token. */
void slurm_order_write(const struct launch *launch, const struct executor_setup *setup,
                       struct intent *intent, struct slurm_order *order);
void slurm_order_free(struct slurm_order *order);
