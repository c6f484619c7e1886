/* Points in time as people write them, to epoch milliseconds. */
#pragma once

#include <stdint.h>

#include "common/error.h"

/* The end of the year 9999. */
#define INSTANT_MAX INT64_C(253402300799999)

/* RFC 3339 or @epoch: the forms that mean the same in every zone. */
bool instant_parse(const char *text, int64_t *ms, struct error *error);
/* Also the forms of instant_syntax.h, such as `8pm` (the next one), in this process's zone. */
bool instant_parse_local(const char *text, int64_t now, int64_t *ms, struct error *error);
/* The same looking back: `8pm` is the last one. It adds `yesterday`, `2h` and `2h ago`. */
bool instant_parse_past(const char *text, int64_t now, int64_t *ms, struct error *error);
