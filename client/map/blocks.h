/* The input of `map --pipe`. Each block is uploaded as it is read, so none is held in memory. */
#pragma once

#include <stdint.h>

#include "client/map/cutter.h"
#include "client/map/lines.h"
#include "client/submit/upload.h"

struct blocks;

struct block {
    const char *upload; /* its name, until the next call */
    uint64_t digest;
};

/* Reads the descriptor as map's options say, and reports to `fault`. */
struct blocks *blocks_new(int fd, struct input_fault *fault);
/* Whether it needs more input to go on. */
bool blocks_want_input(const struct blocks *blocks);
/* Reads once, which waits unless the descriptor is readable. */
void blocks_read(struct blocks *blocks);
/* Takes the call's answer, and makes the next; with no `call`, nothing is sent. True when a block
 * is whole with the daemon. The caller must then call blocks_go_on(). */
bool blocks_advance(struct blocks *blocks, struct call *call, struct block *block);
/* Without `is_taken`, the next block takes the place of that one. */
void blocks_go_on(struct blocks *blocks, bool is_taken);
bool blocks_have_ended(const struct blocks *blocks);
void blocks_free(struct blocks *blocks);
