/* Copying SQLite's log into the database and starting it over, with no flush on the loop.
 *
 * A connection of its own does all of it on another thread. A write on the loop meanwhile is just
 * as safe, but it may have to wait for the disk, or keep the log from starting over. So the engine
 * changes nothing until the checkpoint has ended. */
#pragma once

#include "daemon/store/store.h"

bool checkpoint_is_under_way(const struct store *store);
/* While another connection reads for long. The log grows meanwhile. */
void checkpoint_put_off(struct store *store, bool put_off);
/* Whether checkpoint_copy() is to be run now, and then checkpoint_end(). */
bool checkpoint_begin(struct store *store);
/* Blocks. Safe on any thread. If it fails, the next commit makes another checkpoint due. */
void checkpoint_copy(const struct store *store);
void checkpoint_end(struct store *store);

/* The rest is for the store's own files. */
void checkpoint_watch_log(struct store *store);
/* Has the next commit followed by a checkpoint that leaves nothing old in the log. */
void checkpoint_demand_erasure(struct store *store);
/* A whole checkpoint, at once. No transaction may be open. */
bool checkpoint_empty_log(struct store *store);
