/* Changing the fields of a job that has been submitted. */
#pragma once

#include "common/job_changes.h"
#include "daemon/store/jobs.h"

/* The states of the jobs that can take these changes. */
unsigned job_edit_states(const struct job_changes *changes);
/* Makes all the changes, or none. The job is in one of those states. */
bool job_edit(struct job *job, int64_t actor, const struct job_changes *changes,
              struct error *error);
