/* Running a job ourselves, as a saturated caller-runs pool asks. */
#pragma once

#include "client/logs/log_writer.h"
#include "client/rpc/conn.h"
#include "common/job_fields.h"

/* Runs the job that `accepted`, the result of job.submit, handed back. Its output goes to its log,
 * and to `writer` unless that is NULL. A signal or a failed write cancels it, and is noted in
 * `conn` or `writer`. Returns the job's record. */
json_t *caller_runs_job(struct conn *conn, const struct job_spec *spec, const json_t *accepted,
                        struct log_writer *writer);
