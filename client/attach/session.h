/* One connection to a job's terminal: our keys and our size go there, and its output comes here. It
 * needs no daemon. */
#pragma once

#include "client/logs/log_writer.h"

enum session_end {
    SESSION_ENDED,     /* the attempt is over, and all of its output was shown */
    SESSION_BROKEN,    /* the worker has gone; the log has what follows `shown` */
    SESSION_BEHIND,    /* only if `is_lossless`. Once `shown` is moved on, it can be run again */
    SESSION_DETACHED,  /* by Ctrl-], or because our terminal has gone */
    SESSION_SIGNALLED, /* see interrupt.h */
    SESSION_NO_READER,
};

struct session {
    int socket;
    int keys;         /* the descriptor to read them from; -1 once it has ended */
    bool ends_input;  /* the end of keys that were piped in is passed on, as Ctrl-D */
    bool is_lossless; /* output is never skipped */
    int64_t shown;    /* the offset in the output; TERMINAL_FROM_RECENT at first to skip to that */
    bool has_skipped;
    struct log_writer *writer;
    /* Its own: */
    struct buffer typed; /* yet to be sent */
    bool typed_half_a_line, is_watching;
    unsigned short rows, columns; /* as last sent */
};

/* The terminal is raw meanwhile, and afterwards as it was before. */
enum session_end session_run(struct session *session);
