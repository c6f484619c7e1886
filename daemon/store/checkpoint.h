/* Emptying SQLite's log into the database, with no flush on the loop.
 *
 *   due       the log has grown long, or the database has shrunk
 *   copying   a connection of its own, on another thread, flushes the log, copies it and flushes
 *             the database
 *   sealing   the loop has cut the log to nothing, and that is yet to be flushed. Until then, power
 *             loss could bring back the start of the old log, which would damage the database
 *
 * Commits go to the journal meanwhile. One that does not fit there is just as safe, but has the
 * loop wait for the disk: so the engine puts off what changes it can until this is over. */
#pragma once

#include "daemon/store/store.h"

bool checkpoint_is_under_way(const struct store *store);

/* Right after a commit. If true, checkpoint_copy() is to be run, and then checkpoint_cut(). */
bool checkpoint_begin(struct store *store);
/* Blocks. Safe on any thread. What it fails to do is left to the cut. */
void checkpoint_copy(void);
/* Right after a commit. It counts as one more. */
void checkpoint_cut(struct store *store);
