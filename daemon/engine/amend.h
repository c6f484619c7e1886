/* What users change about a job after its submit. */
#pragma once

#include "daemon/engine/engine.h"

enum amendment {
    AMEND_DONE,
    AMEND_NOT_APPLICABLE, /* it is not in a state for that */
    AMEND_REFUSED,        /* the error says why */
};

enum amendment amend_hold(struct engine *engine, struct job *job);
enum amendment amend_release(struct engine *engine, struct job *job);
enum amendment amend_retry(struct engine *engine, struct job *job, struct error *error);
/* Takes the pool and the priority of `changes`, where given. */
enum amendment amend_set(struct engine *engine, struct job *job, const struct job_spec *changes,
                         struct error *error);
