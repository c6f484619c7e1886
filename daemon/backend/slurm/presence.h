/* Whether Slurm still has an executor's allocation, by squeue and by the spool. */
#pragma once

#include "daemon/backend/slurm/executor.h"

void presence_watch(struct executor *executor);
/* For each report that a visit brings. `is_own` unless it is of an attempt under `reuse`. */
void presence_note_report(struct executor *executor, const struct report *report, bool is_own,
                          int64_t touched_at);
/* Has the allocation cancelled. It is over once Slurm says so. */
void presence_doom(struct executor *executor);
/* The step to take while `cancel_due`. */
void presence_cancel(struct executor *executor);
