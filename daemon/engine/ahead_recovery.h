/* Settling the windows that an earlier daemon left: see ahead.h. */
#pragma once

#include "daemon/core/ordered_set.h"
#include "daemon/store/jobs.h"

/* Makes each job that has started ahead a running one, and adds its id to `running`. One that may
 * have started is `lost`. `latest` gets the last such job of each worker, keyed by its serial. */
void ahead_recover(struct ordered_set *running, struct ordered_set *latest);
/* Whether this running job's worker went on to another. */
bool ahead_is_superseded(const struct ordered_set *latest, const struct job *job);
