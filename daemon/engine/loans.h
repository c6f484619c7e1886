/* A job that waits for other jobs lends them its place in the pool, one at a time. Otherwise a pool
 * whose every job runs `poolctl map --wait` would hang.
 *
 * A loan lasts as long as a waiting call, so nothing of it is stored: after a restart the call is
 * sent again. */
#pragma once

#include <sys/queue.h>
#include <uv.h>

#include "daemon/store/scan.h"

struct engine;
struct worker;
struct blocker;

/* Zeroed is no loan. It waits for one of these: */
struct loan {
    int64_t job;
    const struct selector *jobs; /* with ranges */
    struct blocker *blocker;     /* room for a job */
    LIST_ENTRY(loan) link;
    struct worker *lender;
};

struct loans {
    size_t count;
    /* The search for jobs that are awaited only by way of others reads the store, so it rests. */
    int64_t searched_writes, rest_until;
    uv_timer_t timer;
};

/* The running job that a process descends from, or 0. */
int64_t loans_find_job(const struct engine *engine, pid_t process);
/* Does nothing unless the job runs on a worker. */
void loan_begin(struct engine *engine, struct loan *loan, int64_t lender);
/* Harmless if it has not begun. */
void loan_end(struct loan *loan);
void loans_end_all(struct worker *worker);
/* Once a turn: starts the jobs that can borrow a place. */
void loans_settle(struct engine *engine);
/* Appends what a running job has lent or borrowed, if anything. */
void loans_describe(const struct engine *engine, int64_t job, struct buffer *text);
