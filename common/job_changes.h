/* Changes to a job's fields, as `set`, `edit` and `again` make them. */
#pragma once

#include "common/job_fields.h"

/* Zeroed changes nothing. A field may be in both, to replace `env` rather than add to it. */
struct job_changes {
    uint64_t unset[FIELD_GIVEN_WORDS(JOB_FIELD_COUNT)];
    struct job_spec set;
};

static inline bool job_changes_touch(const struct job_changes *changes, size_t field)
{
    return field_given(changes->unset, field) || field_given(&changes->set, field);
}

/* Marks the fields with these names as unset. */
bool job_changes_unset(struct job_changes *changes, const struct buffer *names,
                       struct error *error);
/* How many fields they touch. */
size_t job_changes_count(const struct job_changes *changes);
/* Whether they can be made to a job that runs. */
bool job_changes_suit_running(const struct job_changes *changes);
/* What is unset takes its value from `defaults`. So does a field that a new one rules out, as
 * `argv` does `command`. */
void job_changes_apply(const struct job_changes *changes, const struct job_spec *defaults,
                       struct job_spec *spec);
