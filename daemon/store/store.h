/* The database. Writes gather in one transaction until store_commit().
 *
 * Errors stick: after the first, writes do nothing, reads find nothing and the commit fails, so
 * callers check only the commit. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/buffer.h"
#include "common/error.h"

#define STORE_FLUSH_LANES 2

struct store;

/* Opens, makes or migrates the database in the working directory, which messages call `folder`.
 * One that is damaged or from a later release is refused and left as it is. */
struct store *store_open(const char *folder, struct error *error);
void store_close(struct store *store);

/* Each is safe from a crash of the process once it returns. */
enum commit_kind {
    COMMIT_PLAIN, /* safe from power loss once a store_flush_fd() is synced */
    COMMIT_FIRM,  /* the same, and lets light ones follow */
    COMMIT_LIGHT, /* much cheaper, but no flush covers it until a commit of another kind */
};

/* Whether there are changes to commit, or an error to report. */
bool store_pending(const struct store *store);
/* Whether there are light commits that no other kind has followed. */
bool store_has_light_commits(const struct store *store);
bool store_commit(struct store *store, enum commit_kind kind, struct error *error);
/* Drops what is uncommitted, and the error. */
void store_rollback(struct store *store);
/* Flushes that overlap need a lane each: a descriptor reports a failed write only once. */
int store_flush_fd(const struct store *store, size_t lane);
/* Whether a write can be committed and flushed now. */
bool store_probe(struct store *store, struct error *error);

/* Whether much of the file is free pages. */
bool store_is_sparse(struct store *store);
/* Gives some free pages back to the file system. True while there are more. */
bool store_shrink(struct store *store);

/* Named numbers; 0 if unset. */
int64_t store_meta(struct store *store, const char *name);
void store_set_meta(struct store *store, const char *name, int64_t value);
