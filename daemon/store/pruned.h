/* Which pruned jobs did not succeed, so that a client that resends a wait still counts them.
 *
 * They are kept as runs of ids, up to LIMIT_PRUNED_RUNS. A pruned job that is in none succeeded,
 * unless its run was dropped. */
#pragma once

#include "daemon/store/jobs.h"
#include "daemon/store/scan.h"

void store_pruned_add(struct store *store, const struct job *job);
/* Adds to `counts` those in the window that have one of the selector's ids, and its user. */
void store_pruned_count(struct store *store, const struct selector *selector,
                        struct id_range window, int64_t counts[STATE_COUNT]);
/* The highest id of a run that was dropped, or 0. */
int64_t store_pruned_forgotten(struct store *store);
