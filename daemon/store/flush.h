/* Making commits safe from power loss. SQLite does not flush its commits: that is left to the
 * engine, which does it off the loop. */
#pragma once

#include "daemon/store/store.h"

struct flush {
    int64_t covers; /* the commits up to this one */
    int fd;
    int failure; /* an errno */
};

/* A flush of all that is committed, through the descriptor of this flusher. */
struct flush flush_plan(const struct store *store, size_t flusher);
/* Blocks. Safe on any thread. */
void flush_run(struct flush *flush);
/* Notes a flush that has ended. After one has failed, none counts until store_probe() succeeds. */
void flush_note(struct store *store, const struct flush *flush);

/* The latest commit that is flushed. */
int64_t flush_reached(const struct store *store);
