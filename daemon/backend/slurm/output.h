/* Copies an attempt's output from the spool to its log files, a chunk at a time: as much as
 * max_output allows while it runs, and the tail of the rest at its end. */
#pragma once

#include "daemon/backend/slurm/intent.h"

struct chunk {
    enum stream stream;
    int64_t offset, length; /* a length of 0 means that there is nothing to fetch */
    bool is_tail;
};

struct output_copy {
    int64_t head[STREAM_COUNT], tail[STREAM_COUNT]; /* bytes in the log */
    bool closed[STREAM_COUNT];                      /* the tail has been dealt with */
};

/* Goes on from what an earlier daemon copied. */
void output_resume(struct output_copy *copy, const struct intent_header *header);
struct chunk output_next_chunk(const struct output_copy *copy, const struct intent_header *header,
                               const int64_t sizes[STREAM_COUNT], bool final);
/* False if the log takes no more; the stream's limit is then lowered. */
bool output_append(struct output_copy *copy, struct intent_header *header, struct chunk chunk,
                   const char *data);
struct stream_total output_total(const struct output_copy *copy, enum stream stream, int64_t size);
