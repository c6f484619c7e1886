/* Following a job that has a terminal, through its attempts. What its worker could not show, as
 * when an attempt was over before we came, is read from the log. */
#pragma once

#include "client/logs/log_reader.h"

struct attachment {
    int keys;      /* the descriptor to read them from, or -1 */
    bool is_whole; /* all the output is wanted, as by `run`; else only what is recent */
    bool detached; /* the result: the job was left running */
};

/* As log_reader_run(), for a reader with an attempt. With CONN_READY, either the job is final or we
 * have detached. */
enum conn_event attach_run(struct conn *conn, struct log_reader *reader,
                           struct attachment *attachment);
