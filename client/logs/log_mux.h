/* Printing the output of many jobs, with many calls under way at once. */
#pragma once

#include "client/logs/log_reader.h"

enum { LOG_MUX_CALLS = 32, LOG_MUX_LIVE_CALLS = 1024 };

struct log_mux_options {
    struct log_reader reader; /* copied for each job, which gets its own id and writer */
    bool tag;
    bool once_final; /* a job is read only when it has ended */
    bool live;       /* whole lines as they come, instead of job after job */
};

struct log_mux;

/* `pages` holds the ids, and may grow. The caller passes `calls` to rpc_advance(): LOG_MUX_CALLS
 * zeroed ones, or LOG_MUX_LIVE_CALLS. */
struct log_mux *log_mux_new(const struct log_mux_options *options, const json_t *pages,
                            struct call *calls);
/* Prints what has come and makes the next calls. False if all the jobs so far are printed. */
bool log_mux_advance(struct log_mux *mux);
/* Not with `live`: every job below this id has been printed. */
json_int_t log_mux_first_unread(const struct log_mux *mux);
/* When to advance even if no call is answered; may be UNBOUNDED. */
int64_t log_mux_deadline(const struct log_mux *mux);
/* Frees it. False if some output had been cut. */
bool log_mux_finish(struct log_mux *mux);
