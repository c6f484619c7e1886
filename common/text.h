/* Making users' text safe to show, and guessing what a typo meant. */
#pragma once

#include <stddef.h>

#include "common/buffer.h"

/* Appends `data` as one line of valid UTF-8 that a terminal only prints: control characters
 * (C0, C1, DEL, direction overrides) and invalid bytes become \n, \t or \xNN. */
void text_escape(struct buffer *out, const char *data, size_t length);

/* The edit distance between two short words, ignoring case and - versus _. */
size_t text_distance(const char *a, const char *b);
