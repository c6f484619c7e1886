/* Values of each field type, apart from tables and records. For the field*.c files only.
 *
 * Errors say what is wrong with the value; the caller adds the field's name. */
#pragma once

#include "common/field.h"

/* Types held in an int64_t. */
bool field_number_from_text(const struct field *field, const char *text, int64_t *number,
                            struct error *error);
bool field_number_from_json(const struct field *field, const json_t *value, int64_t *number,
                            struct error *error);
json_t *field_number_to_json(const struct field *field, int64_t number);

/* Types held in a buffer. Text replaces it or adds a word, and a failure leaves it alone;
 * JSON needs an empty one. */
bool field_bytes_from_text(const struct field *field, const char *text, struct buffer *bytes,
                           struct error *error);
bool field_bytes_from_json(const struct field *field, const json_t *value, struct buffer *bytes,
                           struct error *error);
json_t *field_bytes_to_json(const struct field *field, const struct buffer *bytes);

/* Always fails. */
bool field_wrong_type(const json_t *value, const char *expected, struct error *error);
