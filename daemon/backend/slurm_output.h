/* Copies an attempt's output from the spool to its log files, a piece at a time: as much as
 * max_output allows while it runs, and the tail of the rest at its end. */
#pragma once

#include "daemon/backend/slurm_intent.h"

#define PIECE_BYTES (2 << 20)

struct piece {
    enum stream stream;
    int64_t offset, length; /* a length of 0 means that there is nothing to fetch */
    bool is_tail;
};

struct copy {
    int64_t head[STREAM_COUNT], tail[STREAM_COUNT]; /* bytes in the log */
    bool closed[STREAM_COUNT];                      /* the tail has been dealt with */
};

/* Goes on from what an earlier daemon copied. */
void copy_resume(struct copy *copy, const struct intent_facts *facts);
struct piece copy_next(const struct copy *copy, const struct intent_facts *facts,
                       const int64_t sizes[STREAM_COUNT], bool final);
/* False if the log takes no more; the stream's limit is then lowered. */
bool copy_take(struct copy *copy, struct intent_facts *facts, struct piece piece, const char *data);
struct stream_total copy_total(const struct copy *copy, enum stream stream, int64_t size);
