/* Puts into words what keeps a job from starting, and what would change that. The reasons come from
 * the rules themselves: see core/wait_reason.h. */
#pragma once

#include "daemon/engine/explanation.h"
#include "daemon/store/jobs.h"

/* Fills a zeroed explanation. It gives the ids only of the jobs of `viewer`, or of ANY_USER. */
void why_explain(const struct job *job, int64_t viewer, struct explanation *why);
void explanation_free(struct explanation *why);

/* For a job's record: the first thing that a waiting job waits for, or NULL. */
const char *why_cause(const struct job *job);
/* The same in a few words, for any job that has yet to start. NULL leaves its stored reason. */
const char *why_in_brief(const struct job *job);
