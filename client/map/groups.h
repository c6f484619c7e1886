/* Sharing items out among jobs: one each, -N each, or with -X as many as fit. */
#pragma once

#include "client/io/rows.h"

/* The bytes of a command that -X fills. It is below the limit of one argument, as a -c line is. */
#define GROUP_BYTES (120 << 10)

struct groups {
    size_t most; /* items a job; 0 for no limit */
    bool fills;
    size_t width; /* how many jobs run at once; after the last item, how many are left to make */

    struct rows items; /* the number of each is the bytes that it adds to a command */
    size_t bytes;
};

void groups_add(struct groups *groups, const struct buffer *item, size_t bytes);
/* How many of the first items make the next job; 0 if more have to come first. */
size_t groups_next(struct groups *groups, bool ended);
/* Takes the first item. */
struct row groups_take(struct groups *groups);
