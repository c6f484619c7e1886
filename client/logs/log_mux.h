/* Printing the output of many jobs, with many calls under way at once. */
#pragma once

#include "client/io/rows.h"
#include "client/logs/log_reader.h"

enum { LOG_MUX_CALLS = 32, LOG_MUX_LIVE_CALLS = 1024 };

struct log_mux_options {
    struct log_reader reader; /* copied for each job, which gets its own id and writer */
    size_t window; /* how many jobs are read at once, if more than LOG_MUX_CALLS; not with `live` */
    bool tag;
    struct rows
        *tags;   /* optional: one is taken for each job, and if it has a word, that is the tag */
    bool headed; /* a line that names the job comes before its output */
    bool once_final; /* a job is read only when it has ended */
    bool unordered;  /* with that: it need not wait for the jobs before it */
    bool silent;     /* with both: it is not read at all, and may have been pruned */
    bool live;       /* whole lines as they come, instead of job after job */
    void (*on_printed)(void *context, const struct log_reader *reader); /* optional */
    void *context;
};

struct log_mux;

/* `pages` holds the ids, and may grow. The caller passes `calls` to rpc_advance(): LOG_MUX_CALLS
 * zeroed ones, or `window`, or LOG_MUX_LIVE_CALLS. */
struct log_mux *log_mux_new(const struct log_mux_options *options, const json_t *pages,
                            struct call *calls);
/* Prints what has come and makes the next calls. False if all the jobs so far are printed. */
bool log_mux_advance(struct log_mux *mux);
/* Not with `live`: every job below this id has been printed. */
json_int_t log_mux_first_unread(const struct log_mux *mux);
struct log_mux_counts {
    json_int_t ended; /* with `once_final` */
    json_int_t printed;
};

struct log_mux_counts log_mux_counts(const struct log_mux *mux);
/* When to advance even if no call is answered; may be UNBOUNDED. */
int64_t log_mux_deadline(const struct log_mux *mux);
/* Frees it. False if some output had been cut. */
bool log_mux_finish(struct log_mux *mux);
