/* Changing the fields of a job that has been submitted. */
#pragma once

#include "common/job_changes.h"
#include "daemon/store/jobs.h"

/* Makes all the changes, or none. The job has not started, unless job_changes_suit_running(). */
bool job_edit(struct job *job, int64_t actor, const struct job_changes *changes,
              struct error *error);
