/* Mistakes in the shell line of `map -c`, where placeholders are not replaced. */
#pragma once

#include "common/job_fields.h"

/* These exit on a certain mistake, and warn of a likely one. */
void line_check_placeholders(const struct job_spec *spec);
void line_check_positions(const struct job_spec *spec);

/* Appends a quoted version of `text` that uses $1 and so on in place of its placeholders, and the
 * arguments that it needs: for `sh -c` if `as_sh`, and otherwise for `map -c`. */
void line_append_safe_form(struct buffer *safe_form, const char *text, bool as_sh);
