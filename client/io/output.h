/* Writing to stdout and stderr: JSON that is safe for a terminal, and jobs' bytes as they are. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

#include "common/buffer.h"

bool output_is_terminal(void);
bool output_has_colour(void);

/* One value and a newline; indented on a terminal. */
void output_json(const json_t *value);
/* An array that is too long to hold: its elements, a line each, and then its end. */
void output_json_element(size_t index, const json_t *value);
void output_json_end(size_t count);
/* Appends the value on one line, without a newline. */
void output_append_json(struct buffer *out, const json_t *value);
/* Flushes stdout, and dies if anything that was printed did not get through. */
void output_flush(void);
/* Bypasses stdio. Returns 0 or a negative errno: -EINTR if a signal came while it was blocked. */
int output_write(int fd, const char *data, size_t length);
