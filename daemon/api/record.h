/* A job as the protocol shows it. */
#pragma once

#include "daemon/engine/engine.h"

json_t *record_of_job(struct engine *engine, const struct job *job);
/* Adds its `after` and `after_any`. */
void record_add_dependencies(struct engine *engine, const struct job *job, json_t *record);
/* An id, or "@NAME:N". */
json_t *record_of_parent(struct engine *engine, int64_t parent);
/* The number of the oldest attempt that is shown. */
int64_t record_first_attempt(const struct job *job);
/* Its `attempts`, oldest first. */
json_t *record_of_attempts(struct engine *engine, const struct job *job);
/* Its `output`; null unless the attempt has run and ended. */
json_t *record_of_output(const struct attempt *attempt);
/* The counts that are not 0, by the name of their state. */
json_t *record_of_states(const int64_t counts[STATE_COUNT]);
