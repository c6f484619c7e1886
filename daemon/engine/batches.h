/* Finding a batch, and keeping its totals. batch_limits.h has its limit, and bulk_cancel.h its
 * halt.
 */
#pragma once

#include "daemon/store/batches.h"
#include "daemon/store/jobs.h"

/* Finds NAME or NAME:N, to add jobs to. *id is 0 for a bare name that has no batch yet. */
bool batches_find(int64_t uid, const char *name, int64_t *id, struct error *error);
/* The id, or 0 and an error. Root may name another user's batch as USER/NAME. */
int64_t batches_require(int64_t uid, const char *name, struct error *error);
bool batches_is_halted(const struct batch *batch);
/* These two leave out the jobs that joined by their key. */
int64_t batches_unfinished(const struct batch *batch);
int64_t batches_unsuccessful(const struct batch *batch);
/* Fills in its jobs by state, those that joined by their key too. Returns how many are pruned. */
int64_t batches_count(const struct batch *batch, int64_t by_state[STATE_COUNT]);

/* Opens the batch that the job names, unless it is in one. */
void batches_open_for(struct job *job, int64_t now);
/* Only the first call for a batch counts. */
void batches_inherit_notices(int64_t id, const struct pool_settings *pool);
void batches_note_move(const struct job *job, enum job_state from);
/* Has a job that its key found count for this batch too. */
void batches_add_keyed(int64_t id, const struct job *job);
/* Appends "job 7" or "batch zip:2", for what a job depends on. */
void batches_name_parent(int64_t parent, struct buffer *out);

/* Whether max_batches_per_user allows the user another. */
bool batches_check_room(int64_t uid, struct error *error);
/* A step of dropping batches with no job left, for users who have over half of that. False once
 * there are none. */
bool batches_trim(void);
/* The job was in that batch, and may be in another now. Either may be 0. */
void batches_note_transfer(const struct job *job, int64_t from);
