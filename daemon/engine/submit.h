/* Taking a job in. */
#pragma once

#include "daemon/engine/pools.h"

/* A submitter in line for room in a pool. */
struct blocker {
    TAILQ_ENTRY(blocker) link;
    struct hosted_pool *pool; /* NULL when not in line */
    /* Submits again. Unless that is blocked too, it calls submit_leave_line(). */
    void (*retry)(struct blocker *blocker);
};

struct submission {
    const struct job_spec *spec; /* checked, with job_fields' defaults */
    int64_t uid;
    pid_t caller;            /* the process that would run it itself, or 0 */
    struct blocker *blocker; /* put in line if the answer is VERDICT_BLOCKED */
};

struct admission {
    enum verdict verdict;
    int64_t id, evicted;
    bool existing; /* its key names this job already */
};

/* False if the job is refused, by the pool or for any other cause. */
bool submit_job(struct engine *engine, const struct submission *submission,
                struct admission *admission, struct error *error);

/* Harmless if it is not in line. */
void submit_leave_line(struct blocker *blocker);
/* Once a turn: lets in those that now fit, first come first served. */
void submit_admit_blocked(struct engine *engine);
