/* What a hook is told, and how its failure is worded. */
#pragma once

#include "common/outcome.h"
#include "daemon/worker/messages.h"

/* The last line of a hook's output that is not blank, cut to suit a reason. Zeroed is empty. */
struct last_line {
    char text[256];
    size_t length;
    bool continues; /* the next byte belongs to this line */
};

void last_line_feed(struct last_line *line, const char *data, size_t length);
/* `result` is the job's, and NULL for the before hook. */
void hook_env(const struct request *run, const struct outcome *result, struct buffer *env);
/* Appends how a hook failed, such as "failed with exit code 2". */
void hook_explain(int64_t timeout, const struct outcome *hook, struct buffer *text);
