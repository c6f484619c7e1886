/* Removing finished jobs with their output. */
#pragma once

#include <uv.h>

#include "daemon/engine/outbox.h"
#include "daemon/store/jobs.h"

/* Log files go once the commit that drops their jobs is safe, and off the loop. */
struct shredder {
    struct shred_list *filling;
    int64_t filled_in; /* the commits there had been when that was begun */
    STAILQ_HEAD(, shred_list) ready;
    size_t lists; /* in all stages */
};

/* What one run over many jobs remembers. Zeroed is fresh. */
struct pruning {
    struct batch_dependants {
        int64_t batch, last;
        int64_t as_of; /* the engine's count of arrivals then */
    } seen[16];
};

/* Pruning waits while this holds: a job's end would never reach its dependants once it is gone. */
bool prune_must_wait(const struct engine *engine);
/* False if the job has to stay, for its unfinished dependants. */
bool prune_job(struct engine *engine, struct pruning *pruning, const struct job *job);
/* Removes the log files that the last daemon did not get to. */
void prune_resume(struct engine *engine);
/* A step of giving the disk back. True while there is more. */
bool prune_reclaim(struct engine *engine);
