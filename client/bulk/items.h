/* The items on stdin, as they arrive: lines of text, or with `exact` any bytes between NULs. */
#pragma once

#include "common/buffer.h"
#include "common/error.h"

struct items {
    bool exact;
    bool ended;  /* no more will come */
    bool faulty; /* see `fault`; the items before it are good */
    bool unreadable;
    struct error fault;

    struct buffer raw;   /* the start of an item */
    struct buffer ready; /* words, from `head` on */
    size_t head, count;
    long long lines;
};

/* Reads once, which waits unless stdin is readable. */
void items_read(struct items *items);
/* Whether there is more to read, and room for it. */
bool items_are_wanted(const struct items *items);
/* The first of `count` items; each of the others follows the NUL of the one before. */
const char *items_first(const struct items *items);
void items_drop(struct items *items, size_t count);
void items_free(struct items *items);
