/* Writes a job's output to our stdout and stderr. A zeroed writer passes it on byte for byte. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "common/buffer.h"
#include "common/outcome.h"
#include "common/terminal_modes.h"

struct log_writer {
    const char *tag;  /* if set, it and a tab lead each line */
    bool whole_lines; /* with a tag: a line waits in `held` for its end, or for log_writer_finish()
                       */
    bool guards_terminal; /* stdout is one, and the output may be a record of another */
    struct terminal_modes modes;
    struct buffer held[STREAM_COUNT];
    bool mid_line[STREAM_COUNT];
    int failure;      /* the errno of the write that failed; nothing is written after it */
    bool pipe_closed; /* its reader went away */
};

/* "stdout" and "stderr". */
extern const char *const stream_names[STREAM_COUNT];

/* False if this or an earlier write has failed. */
bool log_writer_write(struct log_writer *writer, enum stream stream, const char *data,
                      size_t length);
/* Ends tagged lines that the job left open. */
bool log_writer_finish(struct log_writer *writer);
