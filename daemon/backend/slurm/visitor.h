/* Has a poold-worker visit the spool, as the job's user. So the spool cannot block the daemon, and
 * root opens no path that a user controls. The process stays for the next visit until it is closed.
 */
#pragma once

#include <uv.h>

#include "daemon/worker/spool.h"

struct visitor {
    /* May close the visitor, or begin another visit. */
    void (*returned)(struct visitor *visitor, const struct visit_result *result);
    struct channel *channel; /* these two start zeroed */
    bool busy;
};

/* `upload` is the path of the job's stdin, or empty. False, with errno set, on failure. */
bool visitor_begin(struct visitor *visitor, uv_loop_t *loop, const struct buffer *run_as,
                   const char *upload, const struct visit *visit);
/* A visit that is under way goes on, and nothing more is heard of it. */
void visitor_close(struct visitor *visitor);
