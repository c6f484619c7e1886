/* Batches and their totals. */
#pragma once

#include "common/notice_fields.h"
#include "daemon/core/dependency.h"
#include "daemon/store/batch_row.h"
#include "daemon/store/store.h"

/* The cached batch, valid until the next call of a function here; NULL if there is none. Edits are
 * written at the commit, so a batch is written once however many of its jobs have changed. */
const struct batch *store_batch(struct store *store, int64_t id);
struct batch *store_batch_edit(struct store *store, int64_t id);

/* Each returns an id, or 0. A generation of 0 means the latest. */
int64_t store_batch_find(struct store *store, int64_t uid, const char *name, int64_t generation);
int64_t store_batch_open(struct store *store, int64_t uid, const char *name, int64_t now);
int64_t store_batch_next(struct store *store, int64_t uid, int64_t after);
int64_t store_batch_next_halting(struct store *store, int64_t after);

/* The first fills a zeroed spec. The second changes the fields that are given. */
void store_batch_get_notices(struct store *store, int64_t id, struct notice_spec *spec);
void store_batch_set_notices(struct store *store, int64_t id, const struct notice_spec *changes);

struct standing store_batch_standing(struct store *store, int64_t id);
/* These two see neither pruned nor keyed members. The first returns 0 if there is none. */
int64_t store_batch_next_unsuccessful(struct store *store, int64_t id, int64_t after);
int64_t store_batch_count_unsuccessful(struct store *store, int64_t id, enum job_state state);
/* Drops old batches that have no job left. The latest of each name stays, for its number. */
void store_batches_expire(struct store *store, int64_t before);
int64_t store_batch_count(struct store *store, int64_t uid);
/* The next user who has one, or -1. */
int64_t store_batch_next_user(struct store *store, int64_t after);
/* Drops up to so many that have no job left. One that never had any must be older than that time.
 * False if there were none. */
bool store_batches_drop_oldest(struct store *store, int64_t uid, int64_t count,
                               int64_t unused_before);

/* Writes the cached batches that were edited. The store does so before each commit. */
void batches_write_back(struct store *store);
