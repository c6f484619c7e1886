/* The database. Writes gather in one transaction until store_commit().
 *
 * Errors stick: after the first, writes do nothing, reads find nothing and the commit fails, so
 * callers check only the commit. These functions are in open.c, transaction.c and meta.c. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/buffer.h"
#include "common/error.h"

struct store;

/* Opens, makes or migrates the database in the working directory, which messages call `folder`.
 * One that is damaged or from a later release is refused and left as it is. */
struct store *store_open(const char *folder, struct error *error);
/* Ends start-up: commits what it changed, and refuses the database if its reads met damage. If it
 * changed nothing, a disk that cannot be written is no failure, since reads can be served. */
bool store_start(struct store *store, const char *folder, struct error *error);
void store_close(struct store *store);

#define STORE_FILES 2
extern const char *const store_file_names[STORE_FILES];
/* Whether its folder still has the very files that it has open. */
bool store_is_in_place(const struct store *store, struct error *error);

/* A flusher is one of the threads that flush, or the loop. Each has its own descriptor, since a
 * descriptor reports a failed write only once, and flushes may overlap. */
enum { FLUSH_THREADS = 2, FLUSHER_LOOP = FLUSH_THREADS, FLUSHERS };

/* Differs once the database has been made anew, or replaced by a copy. */
const char *store_identity(const struct store *store);

/* Whether there are changes to commit, or an error to report. */
bool store_pending(const struct store *store);
/* Rises with each write. */
int64_t store_writes(const struct store *store);

/* Makes the changes safe from a crash of the process. flush.h makes them safe from power loss. */
bool store_commit(struct store *store, struct error *error);
/* The latest commit's number, which is stored with it. 0 before the first. */
int64_t store_commits(const struct store *store);
/* Numbers the next commits from after this one, which the database has lost. */
void store_skip_commits(struct store *store, int64_t last);
/* Whether an error waits to be reported by the next commit. */
bool store_has_failed(const struct store *store);
/* Drops what is uncommitted, and the error. */
void store_rollback(struct store *store);

/* Whether a write can be committed and flushed now. Not to be called during checkpoint_copy(). */
bool store_probe(struct store *store, struct error *error);

/* Whether much of the file is free pages. */
bool store_is_sparse(struct store *store);
/* Gives some free pages back to the file system. False once there were none left. */
bool store_shrink(struct store *store);

/* Named numbers and texts; 0 or empty if unset. */
void store_meta_text(struct store *store, const char *name, struct buffer *text);
void store_set_meta_text(struct store *store, const char *name, const char *text);
int64_t store_meta(struct store *store, const char *name);
void store_set_meta(struct store *store, const char *name, int64_t value);
