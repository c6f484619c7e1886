/* What a batch does to its jobs: totals, the limit on how many are active, and the halt. */
#pragma once

#include "daemon/engine/engine.h"
#include "daemon/store/batches.h"

/* Finds NAME or NAME:N. *id is 0 for a bare name that has no batch yet. */
bool batches_find(struct engine *engine, int64_t uid, const char *name, int64_t *id,
                  struct error *error);
/* The id, or 0 and an error. */
int64_t batches_require(struct engine *engine, int64_t uid, const char *name, struct error *error);
bool batches_is_halted(const struct batch *batch);

/* `from` is STATE_COUNT for a new job. */
void batches_note_move(struct engine *engine, const struct job *job, enum job_state from);
/* Whether a job that is otherwise ready has to wait for its batch's limit. */
bool batches_hold_back(struct engine *engine, const struct job *job);
/* Files such a job, or takes it out. */
void batches_file(struct engine *engine, const struct job *job);
void batches_unfile(struct engine *engine, const struct job *job);
/* To be called when the batch may have room for a filed job. */
void batches_loosen(struct engine *engine, int64_t id);
/* Cancels the batch's unstarted jobs if it has had too many failures. */
void batches_check_halt(struct engine *engine, int64_t id);
/* Takes up what an earlier daemon left half done. */
void batches_resume(struct engine *engine);
