/* Taking a job in. */
#pragma once

#include "daemon/engine/context.h"
#include "daemon/engine/parents.h"
#include "daemon/engine/pools.h"

struct submission {
    const struct job_spec *spec; /* checked, with job_fields' defaults */
    int64_t uid;
    struct buffer run_as; /* borrowed; only a schedule has one */
    pid_t caller;         /* the process that would run it itself, or 0 */
    bool scheduled;
    bool block;                     /* wait for room whatever the policy */
    bool check_only;                /* stop short of the pool's verdict */
    struct blocked_submit *blocked; /* optional: joins the line if the answer is VERDICT_BLOCKED */
    struct job_blobs *blobs;        /* optional: kept between jobs that share all three */
    struct parents *parents;        /* optional: those of the spec, looked up beforehand */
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
bool submit_job(const struct submission *submission, struct admission *admission,
                struct error *error);

/* A schedule's run, which no policy refuses. Returns its id, or 0. */
int64_t submit_scheduled(const struct submission *submission, struct error *error);

/* Two of its checks: that the pool can take such a job, and that the daemon takes another. */
bool submit_check_pool(const struct hosted_pool *pool, const struct job_spec *spec,
                       struct error *error);
bool submit_check_room(int64_t uid, const struct hosted_pool *pool, struct error *error);
