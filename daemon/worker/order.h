/* One attempt, as the daemon ordered it. */
#pragma once

#include <stdbool.h>

#include "common/buffer.h"
#include "daemon/worker/link.h"

struct order {
    int64_t job, attempt;
    struct link_run run;
    struct buffer texts[LINK_TEXT_COUNT]; /* views into the message: not to be grown or freed */
};

/* False if the message is malformed. */
bool order_read(struct order *order, const struct link_header *header, const struct buffer *body);
void order_job_env(const struct order *order, struct buffer *env);
/* `result` is NULL for the before hook. */
void order_hook_env(const struct order *order, const struct outcome *result, struct buffer *env);
