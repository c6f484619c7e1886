/* Taking a job in. */
#pragma once

#include "daemon/engine/dependencies.h"
#include "daemon/engine/pools.h"

/* A submitter in line for room in a pool. */
struct blocker {
    TAILQ_ENTRY(blocker) link;
    struct hosted_pool *pool; /* NULL when not in line */
    bool forced;              /* its next job joins the queue although that is full: see loans.c */
    /* Submits again. Unless that is blocked too, it calls submit_leave_line(). */
    void (*retry)(struct blocker *blocker);
};

struct submission {
    const struct job_spec *spec; /* checked, with job_fields' defaults */
    int64_t uid;
    struct buffer run_as;    /* borrowed; only a schedule has one */
    pid_t caller;            /* the process that would run it itself, or 0 */
    bool block;              /* wait for room whatever the policy */
    bool check_only;         /* stop short of the pool's verdict */
    struct blocker *blocker; /* optional: put in line if the answer is VERDICT_BLOCKED */
    struct job_blobs *blobs; /* optional: kept between jobs that share all three */
    struct siblings siblings;
};

struct admission {
    enum verdict verdict;
    int64_t id, evicted;
    bool existing;  /* its key names this job already */
    bool shut_down; /* it was discarded because its pool is */
    bool halted;    /* it was refused by its batch */
};

/* False if the job is refused, by the pool or for any other cause. */
bool submit_job(struct engine *engine, const struct submission *submission,
                struct admission *admission, struct error *error);

/* A schedule's run, which no policy refuses. Returns its id, or 0. */
int64_t submit_scheduled(struct engine *engine, const struct submission *submission,
                         struct error *error);

/* Two of its checks: that the pool can take such a job, and that the daemon takes another. */
bool submit_check_pool(const struct hosted_pool *pool, const struct job_spec *spec,
                       struct error *error);
bool submit_check_room(struct engine *engine, int64_t uid, struct error *error);

/* Harmless if it is not in line. */
void submit_leave_line(struct blocker *blocker);
/* Once a turn: lets in those that now fit, first come first served. */
void submit_admit_blocked(struct engine *engine);
