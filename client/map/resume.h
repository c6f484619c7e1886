/* What a batch has done already. Each job of a `map` carries a digest of each of its items, as its
 * field `items`, so a later `map` can tell which of its own items the batch lacks. */
#pragma once

#include <stdint.h>

#include "client/rpc/rpc.h"

struct done_item {
    uint64_t digest;
    size_t count;
};

/* Zeroed has none. */
struct done_items {
    struct done_item *sorted;
    size_t count;
};

/* Appends a digest to a job's `items`. */
void resume_append_digest(struct buffer *items, uint64_t digest);

/* Whether there is such a batch. */
bool resume_finds_batch(struct conn *conn, const char *name);
/* Has its unsuccessful jobs leave the batch, and returns how many did. */
json_int_t resume_drop_failures(struct conn *conn, const char *name);
/* Releases its held jobs. */
void resume_release(struct conn *conn, const char *name);
/* The items of its jobs that have succeeded or are unfinished. The caller frees `sorted`. */
struct done_items resume_read_items(struct conn *conn, const char *name);
/* Whether it is one of them. An item that was done once is found once. */
bool resume_take_item(struct done_items *done, uint64_t digest);
