/* When a dependency is met. The graph itself is too large for memory, and lives in the store. */
#pragma once

#include "daemon/core/job_state.h"

/* Stored: never renumber. */
enum edge_status { EDGE_PENDING, EDGE_MET, EDGE_BROKEN, EDGE_STATUS_COUNT };

#define NO_JOB INT64_MAX

/* How a parent stands. A job depends on the members of a batch that came before it, so the lowest
 * unfinished and the lowest unsuccessful id say all. A single job is a batch of one, with id 0. */
struct standing {
    int64_t first_unfinished, first_unsuccessful; /* NO_JOB for none */
    /* Unsuccessful jobs have left the batch. What they broke for the children up to this id stays
     * broken, since the jobs that take their place come after those children. */
    int64_t broken_up_to;
};

/* The children with ids in (above, up_to]. */
struct child_span {
    int64_t above, up_to;
};

struct standing standing_of_job(enum job_state state);
/* `any` is for after_any. */
enum edge_status edge_status_for(struct standing parent, bool any, int64_t child);
/* Exactly the children for which edge_status_for() gives `status`. */
struct child_span edge_span_for(struct standing parent, bool any, enum edge_status status);
