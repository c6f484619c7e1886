/* Batches and their totals. */
#pragma once

#include "common/limits.h"
#include "daemon/core/dependency.h"
#include "daemon/store/store.h"

struct batch {
    int64_t id, uid, generation, created_at;
    int64_t limit, halt; /* 0 for none */
    int64_t halting;     /* its unstarted jobs are being cancelled */
    int64_t keyed;       /* how many keyed members it has; `pruned` and `counts` leave them out */
    int64_t first_job, last_job;
    int64_t watched; /* some job depends on it */
    int64_t pruned;
    int64_t first_pruned_unsuccessful;
    int64_t counts[STATE_COUNT];      /* pruned jobs too */
    char name[LIMIT_NAME_BYTES + 24]; /* NAME:N */
};

/* The batch, valid until the next call of this file; NULL if there is none. What is changed through
 * the second is written at the commit, once however many jobs have changed. */
const struct batch *store_batch(struct store *store, int64_t id);
struct batch *store_batch_edit(struct store *store, int64_t id);

/* Each returns an id, or 0. A generation of 0 means the latest. */
int64_t store_batch_find(struct store *store, int64_t uid, const char *name, int64_t generation);
int64_t store_batch_open(struct store *store, int64_t uid, const char *name, int64_t now);
int64_t store_batch_next(struct store *store, int64_t uid, int64_t after);
int64_t store_batch_next_halting(struct store *store, int64_t after);

struct standing store_batch_standing(struct store *store, int64_t id);
/* Drops old batches that have no job left. The latest of each name stays, for its number. */
void store_batches_expire(struct store *store, int64_t before);
