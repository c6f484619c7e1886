/* Habits from GNU parallel and xargs that would misfire in `map`. */
#pragma once

#include "common/job_fields.h"

/* Dies of those that cannot be meant, and warns of the others. */
void pattern_check(const struct job_spec *spec);
