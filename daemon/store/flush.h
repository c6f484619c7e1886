/* Making commits safe from power loss. SQLite does not flush its commits: that is left to the
 * engine, which does it off the loop. */
#pragma once

#include "daemon/store/store.h"

/* Flushes that overlap need a lane each: a descriptor reports a failed write only once. The last
 * lane is the loop's own. */
#define FLUSH_THREADS 2
#define FLUSH_LANE_OF_LOOP FLUSH_THREADS
#define FLUSH_LANES (FLUSH_THREADS + 1)

enum flushed_file { FLUSHED_LOG, FLUSHED_JOURNAL, FLUSHED_FILES };

struct flush {
    int64_t covers;         /* the commits up to this one */
    int fds[FLUSHED_FILES]; /* -1 for a file that has nothing new */
    int failure;            /* an errno */
};

/* A flush of all that is committed. */
struct flush flush_plan(const struct store *store, size_t lane);
/* Blocks. Safe on any thread. */
void flush_run(struct flush *flush);
/* Notes a flush that has ended. After one has failed, none counts until store_probe() succeeds. */
void flush_note(struct store *store, const struct flush *flush);

/* The latest commit that is flushed. */
int64_t flush_reached(const struct store *store);
/* The commit that the store itself needs flushed soon, whatever the sync mode. */
int64_t flush_wanted(const struct store *store);
