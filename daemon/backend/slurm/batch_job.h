/* Turns a launch into the arguments of sbatch and the files that the wrapper reads. */
#pragma once

#include "daemon/backend/backend.h"
#include "daemon/backend/slurm/intent.h"

struct batch_job {
    struct buffer settings, input; /* the files `job` and `stdin` of the attempt's folder */
    struct buffer input_file;      /* if not empty, the path from which `stdin` is copied instead */
    struct buffer sbatch;          /* its arguments */
};

/* Both outputs start zeroed. Each call draws a new token. */
void batch_job_build(const struct launch *launch, const struct executor_setup *setup,
                     struct intent *intent, struct batch_job *job);
void batch_job_free(struct batch_job *job);
