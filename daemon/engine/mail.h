/* The command that sends a notice by mail. */
#pragma once

#include "common/job_fields.h"

/* Sets the spec's command, args and input, which the caller frees. `to` has passed
 * job_check_address(); `from` may be anything, or NULL. `summary` is one line of UTF-8. */
void mail_compose(struct job_spec *spec, const struct buffer *to, const char *from,
                  const char *summary, const struct buffer *body);
