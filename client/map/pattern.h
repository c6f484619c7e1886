/* What the jobs of a `map` are made from: its command and options, with their placeholders. */
#pragma once

#include "client/cli/command.h"
#include "client/map/line_pattern.h"
#include "common/job_fields.h"

struct pattern {
    const struct job_spec *spec; /* what all the jobs share */
    struct columns columns;
    struct line_pattern line;
    bool fills_line;
    bool fills_options;
    bool passes_item; /* without a placeholder: after a program's words, or before a line's */
    struct buffer name, cwd, env; /* the options that have placeholders */
    size_t columns_used;          /* the highest that is named */
    bool uses_number;
};

/* Appends all the text on the command line that may have a placeholder. */
void pattern_append_text(const struct invocation *invocation, struct buffer *text);
/* Reads the job from the command line. Takes the columns. */
struct pattern pattern_read(const struct invocation *invocation, struct columns columns);
/* Sets the fields that are one job's own, in a zeroed spec. */
bool pattern_fill(const struct pattern *pattern, struct values values, struct job_spec *job,
                  struct error *error);
void pattern_free(struct pattern *pattern);
