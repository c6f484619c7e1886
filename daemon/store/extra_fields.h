/* The job fields that have no column of their own: all rows of JOB_FIELDS after JOB_ITEMS.
 *
 * Those that a job was given share its column `extra`, as a JSON object. So a new field needs no
 * migration, and takes no room in the jobs that do not use it. */
#pragma once

#include "common/job_fields.h"
#include "daemon/store/store.h"

#define FIRST_EXTRA_FIELD (JOB_ITEMS + 1)

/* Appends the given fields from `first` on; nothing if there is none. */
void extra_fields_encode(const struct job_spec *spec, size_t first, struct buffer *json);
/* Sets each field from `first` on, to its default if `json` lacks it. False if that is damaged. */
bool extra_fields_decode(const struct buffer *json, size_t first, struct job_spec *spec);

/* The database lists the extra fields of every release that has opened it, so that a release that
 * lacks one can refuse it. The second returns whether it found one. */
void extra_fields_register(struct store *store);
bool extra_fields_find_unknown(struct store *store, struct buffer *name);
