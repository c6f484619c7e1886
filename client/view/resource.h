/* The resources that resource.list gives. */
#pragma once

#include <jansson.h>

#include "common/buffer.h"
#include "common/units.h"

/* The amount under `key` in `object`, as it is written for this resource: 1.5, or 12GiB. */
struct short_text resource_format(const json_t *resource, const json_t *object, const char *key);
/* Its holders by user: an object of {amount, holders}. */
json_t *resource_by_user(const json_t *resource);
/* Appends "ana 17: job 1 (16), job 3 (1); bo 4". */
void resource_append_holders(struct buffer *text, const json_t *resource);
