/* What `poolctl why` is told of a job. */
#pragma once

#include "common/buffer.h"
#include "daemon/store/edges.h"

struct explanation {
    const char *cause; /* the protocol's name for the first one */
    struct buffer reason, advice;
    const char *resource;       /* the one that keeps it back, or NULL */
    int64_t position;           /* in its queue, or 0 */
    struct edge_list waits_for; /* the dependencies that the reason names */
};
