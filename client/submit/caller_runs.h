/* Running a job ourselves, as a saturated caller-runs pool asks. */
#pragma once

#include "client/link/link.h"
#include "client/sink.h"
#include "common/job_fields.h"

/* Runs the job that `accepted`, the result of job.submit, handed back. Its output goes to its log,
 * and to `sink` unless that is NULL. A signal or the loss of the sink cancels it, and is noted in
 * the link or the sink. Returns the job's record. */
json_t *caller_run(struct link *link, const struct job_spec *spec, const json_t *accepted,
                   struct sink *sink);
