/* A job that waits for other jobs lends them its place in the pool, one at a time. Otherwise a pool
 * whose every job runs `poolctl map --wait` would hang.
 *
 * A loan lasts as long as a waiting call, so nothing of it is stored: after a restart the call is
 * sent again. */
#pragma once

#include "daemon/engine/blocked.h"
#include "daemon/store/scan.h"

/* Zeroed is no loan. It waits for one of these three: */
struct loan {
    int64_t job;
    const struct selector *jobs;    /* with ranges */
    struct blocked_submit *blocked; /* room for a job */
    LIST_ENTRY(loan) link;
};

/* Does nothing unless the job that lends runs on a worker. */
void loan_begin(struct loan *loan, int64_t job);
/* Harmless if it has not begun. */
void loan_end(struct loan *loan);
/* Once a turn: starts the jobs that can borrow a place. */
void loans_settle(void);
/* Frees what is left of loans that have ended. */
void loans_tidy(void);
