/* Emptying SQLite's log into the database, with no flush on the loop.
 *
 *   due        the log has grown long, or the database has shrunk
 *   copying    a connection of its own, on another thread, flushes the log, copies it and flushes
 *              the database
 *   truncated  the loop has truncated the log, and that is yet to be flushed. Until then, power
 *              loss could bring back the start of the old log, which would damage the database
 *
 * Commits go to the journal meanwhile. One that does not fit there is just as safe, but has the
 * loop wait for the disk: so the engine puts off what changes it can until this is over. */
#pragma once

#include "daemon/store/store.h"

bool checkpoint_is_under_way(const struct store *store);

/* Right after a commit. If true, checkpoint_copy() is to be run, and then checkpoint_cut(). */
bool checkpoint_begin(struct store *store);
/* Blocks. Safe on any thread. What it fails to do is left to checkpoint_cut(). */
void checkpoint_copy(void);
/* Truncates the log. Call it right after a commit; it counts as one more. */
void checkpoint_cut(struct store *store);

/* The rest is for the store's own files. */
void checkpoint_watch_log(struct store *store);
void checkpoint_demand(struct store *store);
/* Does all that is left of a checkpoint, at once. No transaction may be open. */
bool checkpoint_empty_log(struct store *store);
/* Around each of SQLite's commits. */
void checkpoint_before_write(struct store *store);
void checkpoint_after_write(struct store *store);
