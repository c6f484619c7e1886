/* Removing finished jobs with their output. */
#pragma once

#include "daemon/store/jobs.h"

/* What one run over many jobs remembers. Zeroed is fresh. */
struct pruning {
    struct batch_dependants {
        int64_t batch, last;
        int64_t as_of; /* dependencies_arrivals() then */
    } seen[16];
};

/* False if the job has to stay, for its unfinished dependants. The caller waits while
 * dependencies_are_settling(): a job's end would never reach its dependants once it is gone. */
bool prune_job(struct pruning *pruning, const struct job *job);
/* A step of giving the disk back. True while there is more. */
bool prune_reclaim(void);
