/* The `notices` of a job, a batch or a schedule. */
#pragma once

#include <jansson.h>

/* A row of details for each. */
void notices_print(int width, const json_t *subject);
/* A warning for each that has not got through. `kind` is "batch" or "schedule". */
void notices_warn(const char *kind, const json_t *subject);
