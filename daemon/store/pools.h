/* What is kept of a pool besides its config: counters and live changes. */
#pragma once

#include "daemon/core/pool.h"
#include "daemon/store/store.h"

/* Sets the pool's shutdown, pause and counters. False if the store has never seen it. */
bool store_pool_load(struct store *store, const char *name, struct pool *pool,
                     struct buffer *overrides);
void store_pool_save(struct store *store, const char *name, const struct pool *pool,
                     const char *overrides);
void store_pool_save_counters(struct store *store, const char *name,
                              const struct pool_counters *counters);
bool store_pool_known(struct store *store, const char *name);

/* The pools that clients have added, with their settings as JSON. NULL settings remove one. */
void store_added_pool_save(struct store *store, const char *name, const char *settings);
/* Loads the one that was added next after that id, and returns its own; 0 after the last. */
int64_t store_added_pool_next(struct store *store, int64_t after, struct buffer *name,
                              struct buffer *settings);
