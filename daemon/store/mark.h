/* The high-water mark: how far the database had got when the daemon last acted on it.
 *
 * SQLite takes a damaged block in its log for the log's end, and drops every later commit without a
 * word. The mark is in a file of its own, so a database that is behind it has lost something. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define MARK_FILE "poold.mark"

struct mark_level {
    int64_t commit, last_job;
};

struct mark {
    struct mark_level flushed;
    struct mark_level committed; /* power loss may undo it, so it counts only in this boot */
    int64_t boot;
};

/* False if the file is missing or damaged. */
bool mark_read(struct mark *mark);
/* Makes the file if there is none. -1 on failure. */
int mark_open(void);
/* Does not flush: power loss can only set the mark back. */
void mark_write(int fd, const struct mark *mark);
