/* Showing the members of a result that a field table describes. */
#pragma once

#include "common/field.h"

/* Appends the field's value in `object` as a flag would spell it; nothing if it is not set. */
void settings_append_value(struct buffer *out, const struct field *field, const json_t *object);
