/* The sources of a `map`, and the items that they make together: each row of one with each row of
 * the next, or for a pair, with the row in the same place. The first source is read as it is
 * needed, and the others are held in memory. */
#pragma once

#include "client/cli/command.h"
#include "client/map/placeholders.h"
#include "client/map/source.h"

struct product {
    struct source *sources;
    size_t count;
    bool named; /* the command line has sources; otherwise there is only stdin */
    bool ended;
};

/* Takes the sources off the operands, and opens them. */
struct product product_new(struct invocation *invocation);
/* Reads as much as tells the columns. `command` is all the text that may name one. */
struct columns product_begin(struct product *product, const struct buffer *command);
/* Whether a source that was to tell its columns is empty. */
bool product_lacks_columns(const struct product *product);
/* Replaces `item` with the next one's columns, and gives its line in the first source. 0 if it has
 * ended, or if that source has to be read first. */
long long product_next(struct product *product, struct buffer *item);
void product_free(struct product *product);
