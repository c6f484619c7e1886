/* A job as the protocol shows it. */
#pragma once

#include "daemon/store/jobs.h"
#include "daemon/store/notices.h"
#include <jansson.h>

static inline void put(json_t *record, const char *key, json_t *value)
{
    json_object_set_new_nocheck(record, key, value);
}

/* Null for 0, which stands for none. */
static inline json_t *integer_or_null(int64_t value)
{
    return value ? json_integer(value) : json_null();
}

json_t *record_of_job(const struct job *job);
/* Adds its parents to `after` and `after_any`, which it makes as needed. `statuses` has a bit for
 * each enum edge_status that is wanted. */
void record_add_dependencies(const struct job *job, unsigned statuses, json_t *record);
/* An id, or "@NAME:N". */
json_t *record_of_parent(int64_t parent);
/* The number of the oldest attempt that is shown. */
int64_t record_first_attempt(const struct job *job);
/* Its `attempts`, oldest first. */
json_t *record_of_attempts(const struct job *job);
/* Its `output`; null unless the attempt has run and ended. */
json_t *record_of_output(const struct attempt *attempt);
/* The counts that are not 0, by the name of their state. */
json_t *record_of_states(const int64_t counts[STATE_COUNT]);
/* The latest few, oldest first. */
json_t *record_of_notices(struct subject subject);
