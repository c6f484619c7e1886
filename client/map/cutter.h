/* Cutting a stream into blocks of whole records: lines, or runs of lines that begin with a mark.
 * Where it cuts does not depend on how the bytes came. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct cutter {
    char terminator;
    const char *mark; /* with which a record's first line begins; may be empty */
    size_t size;      /* a block is no larger, unless its first record is */
    size_t records;   /* if not 0, a block has so many instead */

    /* Of the current block. Without `records`, only its first is counted. */
    size_t taken, taken_records;
    size_t searched; /* no record ends in so many of the bytes that follow */
    bool is_whole;
};

/* Of the bytes that follow those taken so far, returns how many more belong to the block, and may
 * set `is_whole`. A NUL follows them. `ended` says that they are the last. */
size_t cutter_take(struct cutter *cutter, const char *data, size_t length, bool ended);
void cutter_begin_block(struct cutter *cutter);
