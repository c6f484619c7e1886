/* The resources that resource.list gives. */
#pragma once

#include <jansson.h>

#include "common/units.h"

/* The amount under `key` in `object`, as it is written for this resource: 1.5, or 12GiB. */
struct short_text resource_format(const json_t *resource, const json_t *object, const char *key);
