/* What users change about a job, a batch or a pool that exists already, where that needs checks. */
#pragma once

#include "daemon/engine/pools.h"

struct batch_rules {
    int64_t limit, halt, halt_percent, rate;
};

/* Each is false, with an error, if it is refused. The job is in a state for the event. */
bool amend_retry(struct job *job, int64_t actor, const struct job_spec *needs, struct error *error);
/* Takes the pool, the priority and the needs of `settings`, where given. */
bool amend_job(struct job *job, int64_t actor, const struct job_spec *settings,
               struct error *error);

/* A limit, a halt or a rate of 0 leaves the batch's as it is. An UNBOUNDED rate lifts it. */
void amend_batch(int64_t id, struct batch_rules rules);

/* With `now` it also cancels the pool's jobs. */
void amend_shut_down(struct hosted_pool *pool, bool now);
/* Ends a shutdown. With `reset` it drops every other live change too. */
bool amend_reopen(struct hosted_pool *pool, bool reset, struct error *error);
