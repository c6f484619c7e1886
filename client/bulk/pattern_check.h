/* Habits from GNU parallel and xargs that would misfire in `map`. */
#pragma once

#include "common/job_fields.h"

/* Exits on a certain mistake, and warns of a likely one. */
void pattern_check(const struct job_spec *spec);
