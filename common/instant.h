/* Points in time as people write them, to epoch milliseconds. */
#pragma once

#include <stdint.h>

#include "common/error.h"

/* The end of the year 9999. */
#define INSTANT_MAX INT64_C(253402300799999)

/* RFC 3339 or @epoch: the forms that mean the same in every zone. */
bool instant_parse(const char *text, int64_t *ms, struct error *error);
/* Also `2027-03-01 09:00`, `09:00` (the next one) and `tomorrow 09:00`, in this process's zone. */
bool instant_parse_local(const char *text, int64_t now, int64_t *ms, struct error *error);
