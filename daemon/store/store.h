/* The database. Writes gather in one transaction until store_commit().
 *
 * Errors stick: after the first, writes do nothing, reads find nothing and the commit fails, so
 * callers check only the commit. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/buffer.h"
#include "common/error.h"

struct store;

/* Opens, makes or migrates the database in the working directory, which messages call `folder`.
 * One that is damaged or from a later release is refused and left as it is. */
struct store *store_open(const char *folder, struct error *error);
void store_close(struct store *store);

/* Whether store_commit() has anything to do or to report. */
bool store_pending(const struct store *store);
/* Safe from a process crash once it returns, and from power loss once store_flush_fd() is synced.
 */
bool store_commit(struct store *store, struct error *error);
/* Drops what is uncommitted, and the error. */
void store_rollback(struct store *store);
int store_flush_fd(const struct store *store);
/* Whether a write can be committed and flushed now. */
bool store_probe(struct store *store, struct error *error);

/* Whether much of the file is free pages. */
bool store_is_sparse(struct store *store);
/* Gives some free pages back to the file system. True while there are more. */
bool store_shrink(struct store *store);

/* Named numbers; 0 if unset. */
int64_t store_meta(struct store *store, const char *name);
void store_set_meta(struct store *store, const char *name, int64_t value);
