/* Mistakes in the shell line of `map -c`, into which nothing is pasted. */
#pragma once

#include "common/job_fields.h"

/* These die of what cannot be meant, and warn of what hardly is. */
void line_check_placeholders(const struct job_spec *spec);
void line_check_positions(const struct job_spec *spec);

/* Appends, quoted, a line that refers to the item instead, and the words that follow it. `as_sh`
 * asks for those of `sh -c`, and otherwise they are those of `map -c`. */
void line_append_safe_form(struct buffer *safe_form, const char *text, bool as_sh);
