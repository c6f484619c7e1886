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
