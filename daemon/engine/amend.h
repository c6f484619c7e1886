/* What users change about a job, a batch or a pool that exists already, where that needs checks. */
#pragma once

#include "daemon/engine/pools.h"

struct batch_rules {
    int64_t limit, halt, halt_percent, rate;
};

/* Each is false, with an error, if it is refused. The job is in a state for the event. */
bool amend_retry(struct job *job, int64_t actor, const struct job_spec *needs, struct error *error);
bool amend_pause(struct job *job, int64_t actor, struct error *error);
/* Whether the actor may have a running job end later than its timeout said. */
bool amend_check_later_end(const struct job *job, int64_t actor, struct error *error);

/* Whether that pool takes a job of this user that gives the fields of `spec`. */
bool amend_check_pool(const char *name, int64_t uid, const struct job_spec *spec,
                      struct error *error);
/* Whether the job may have these settings. It takes its pool's defaults only at its submit, so here
 * they play no part. One that `enters` a pool meets its ceilings whole, but for those that it is
 * lowered to. */
bool amend_check_changed(const struct job *job, int64_t actor, const struct job_spec *settings,
                         bool enters, struct error *error);

/* A limit, a halt or a rate of 0 leaves the batch's as it is. An UNBOUNDED rate lifts it. */
void amend_batch(int64_t id, struct batch_rules rules);

/* With `now` it also cancels the pool's jobs. */
void amend_shut_down(struct hosted_pool *pool, bool now);
/* Ends a shutdown. With `reset` it drops every other live change too. */
bool amend_reopen(struct hosted_pool *pool, bool reset, struct error *error);
