/* A batch, as it is stored. */
#pragma once

#include "common/limits.h"
#include "daemon/core/job_state.h"

struct batch {
    int64_t id, uid, generation, created_at;
    int64_t limit, halt;      /* 0 for none */
    int64_t halt_percent;     /* in place of `halt` */
    int64_t resumed_after;    /* the highest job id when unsuccessful jobs last left it, or 0 */
    int64_t rate, last_start; /* see core/rate.h; 0 for none */
    /* The largest `memory` that one of its ended jobs gave, and the largest peak of such a job. */
    int64_t asked_memory, peak_memory;
    int64_t halting; /* its unstarted jobs are being cancelled */
    int64_t keyed;   /* how many keyed members it has; `pruned` and `counts` leave them out */
    int64_t first_job, last_job;
    int64_t watched; /* some job depends on it */
    /* For its notices: */
    int64_t took_defaults;        /* it has those of a pool */
    int64_t first_with_output;    /* a job, since the last notice */
    int64_t had_failure;          /* and has not recovered */
    int64_t feeder, feeder_ticks; /* the process that is adding its jobs, if one has said so */

    int64_t pruned;
    int64_t first_pruned_unsuccessful;
    int64_t counts[STATE_COUNT];      /* pruned jobs too */
    char name[LIMIT_NAME_BYTES + 24]; /* NAME:N */
};
