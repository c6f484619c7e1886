/* An allocation that is reused, while it has no attempt in the spool. */
#pragma once

#include "daemon/backend/slurm/executor.h"

/* Hands over the attempt that waits, if it can, or else visits the allocation's own folder. */
void reuse_step(struct executor *executor);
/* For a visit to that folder, and for a handover. */
void reuse_note_visit(struct executor *executor, const struct visit_result *result);
void reuse_note_handover(struct executor *executor, const struct visit_result *result);
