/* Habits from GNU parallel and xargs that would misfire in `map`. */
#pragma once

#include "client/map/pattern.h"

/* Exits on a certain mistake, and warns of a likely one. `text` is from pattern_append_text(). */
void pattern_check(const struct pattern *pattern, const struct buffer *text);
