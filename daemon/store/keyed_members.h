/* A keyed member of a batch is a job that was submitted to it, but existed already by its `key`.
 *
 * Such a job stays in its own batch, and also counts for the other one's selectors, totals and
 * dependants, though not for its limit or its halt. Its row here has a copy of its state, and
 * outlasts it. */
#pragma once

#include "daemon/core/dependency.h"
#include "daemon/store/jobs.h"

/* Jobs with ids above `newest` that depend on the batch depend on this one too. False if it is a
 * member already. */
bool store_keyed_add(struct store *store, int64_t batch, const struct job *job, int64_t newest);
/* The job's next such batch, in order of id; 0 after the last. */
int64_t store_keyed_next_batch(struct store *store, int64_t job, int64_t after);
/* Copies the job's state. */
void store_keyed_update(struct store *store, const struct job *job, bool pruned);
/* Adds the batch's members to `counts`, and returns how many of them are pruned. */
int64_t store_keyed_count(struct store *store, int64_t batch, int64_t counts[STATE_COUNT]);
/* Lowers the batch's first unfinished and first unsuccessful id to take in its keyed members. */
void store_keyed_lower_first_ids(struct store *store, int64_t batch, struct standing *first_ids);
