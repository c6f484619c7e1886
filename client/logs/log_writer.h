/* A job's output on its way to our stdout and stderr. Zeroed passes it on byte for byte. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "common/buffer.h"
#include "common/outcome.h"

struct sink {
    const char *tag;  /* if set, it and a tab lead each line */
    bool whole_lines; /* with a tag: a line waits in `held` for its end, or for sink_finish() */
    struct buffer held[STREAM_COUNT];
    bool mid_line[STREAM_COUNT];
    int failure;    /* the errno of the write that failed; nothing is written after it */
    bool abandoned; /* its reader went away */
};

/* "stdout" and "stderr". */
extern const char *const sink_stream_names[STREAM_COUNT];

/* False if the sink has failed. */
bool sink_write(struct sink *sink, enum stream stream, const char *data, size_t length);
/* Ends tagged lines that the job left open. */
bool sink_finish(struct sink *sink);
