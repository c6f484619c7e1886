/* What a batch does to its jobs: totals, and the halt. batch_limits.h has the limit. */
#pragma once

#include "daemon/engine/engine.h"
#include "daemon/store/batches.h"

/* Finds NAME or NAME:N, to add jobs to. *id is 0 for a bare name that has no batch yet. */
bool batches_find(struct engine *engine, int64_t uid, const char *name, int64_t *id,
                  struct error *error);
/* The id, or 0 and an error. Root may name another user's batch as USER/NAME. */
int64_t batches_require(struct engine *engine, int64_t uid, const char *name, struct error *error);
bool batches_is_halted(const struct batch *batch);

/* `from` is STATE_COUNT for a new job. */
void batches_note_move(struct engine *engine, const struct job *job, enum job_state from);
/* Has a job that its key found count for this batch too. */
void batches_add_keyed(struct engine *engine, int64_t id, const struct job *job);
/* Cancels the batch's unstarted jobs if it has had too many failures. */
void batches_check_halt(struct engine *engine, int64_t id);
/* Takes up what an earlier daemon left half done. */
void batches_resume(struct engine *engine);
