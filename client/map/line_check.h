/* Mistakes in the shell line of `map -c`. These exit on a certain one, and warn of a likely one. */
#pragma once

#include "client/map/pattern.h"

void line_check_placeholders(const struct pattern *pattern);
/* For a line without placeholders, whose first arguments are one item's columns. */
void line_check_positions(const struct job_spec *spec, size_t columns);

/* Appends a quoted version of `text` that uses $1 and so on in place of its placeholders, and the
 * arguments that it needs: for `sh -c` if `as_sh`, and otherwise for `map -c`. */
void line_append_safe_form(struct buffer *safe_form, const char *text,
                           const struct columns *columns, bool as_sh);
