/* The values of FIELD_COUNTS: so many of each of a few named things, kept as NAME=N words.
 *
 * In text they are NAME, NAME=N or NAME:N, parted by commas. In JSON they are an object of numbers,
 * or that text, or an array of it. The last count of a name wins, and one of 0 is left out. */
#pragma once

#include <jansson.h>

#include "common/buffer.h"
#include "common/error.h"
#include "common/field_value.h"

/* One count, in a job or in the config. */
extern const struct field count_field;

/* Each adds to the words. The field's `min` bounds a count, and its `max` the number of names.
 * A failure of the first leaves them alone. */
bool counts_from_text(const struct field *field, const char *text, struct buffer *words,
                      struct error *error);
bool counts_from_json(const struct field *field, const json_t *value, struct buffer *words,
                      struct error *error);
json_t *counts_to_json(const struct buffer *words);

/* The parts of a word. */
int counts_name_length(const char *word);
int64_t counts_number(const char *word);
