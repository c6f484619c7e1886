/* Printing the output of many jobs, with many calls under way at once. */
#pragma once

#include "client/follow.h"

enum { GATHER_CALLS = 32, GATHER_LIVE_CALLS = 1024 };

struct gather_options {
    struct follow follow; /* for each job, but for its id and sink */
    bool tag;
    bool once_final; /* a job is read only when it has ended */
    bool live;       /* whole lines as they come, instead of job after job */
};

struct gather;

/* `pages` holds the ids, and may grow. The caller passes `calls` to rpc_advance(): GATHER_CALLS
 * zeroed ones, or GATHER_LIVE_CALLS. */
struct gather *gather_new(const struct gather_options *options, const json_t *pages,
                          struct call *calls);
/* Prints what has come and makes the next calls. False if all the jobs so far are printed. */
bool gather_advance(struct gather *gather);
/* In order only: no job below this id is still to be printed. */
json_int_t gather_first_unread(const struct gather *gather);
/* When to advance even if no call is answered; may be UNBOUNDED. */
int64_t gather_deadline(const struct gather *gather);
/* Frees it. False if some output had been cut. */
bool gather_finish(struct gather *gather);
