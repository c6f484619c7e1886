/* Counts of jobs by state: a batch, or the `states` of job.await. */
#pragma once

#include <jansson.h>

enum { JOB_FINAL_STATES = 8 };

/* `succeeded` is the first. */
extern const char *const job_final_states[JOB_FINAL_STATES];

json_int_t job_count_ended(const json_t *states);
json_int_t job_count_unsuccessful(const json_t *states);
