/* Counts of jobs by state: a batch, or the `states` of job.await. */
#pragma once

#include <jansson.h>

enum { TALLY_FINAL_STATES = 8 };

/* `succeeded` is the first. */
extern const char *const tally_final_states[TALLY_FINAL_STATES];

json_int_t tally_ended(const json_t *states);
json_int_t tally_unsuccessful(const json_t *states);
