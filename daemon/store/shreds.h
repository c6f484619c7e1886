/* The pruned jobs whose log files are yet to be removed, so that a crash leaves none behind. */
#pragma once

#include "daemon/store/store.h"

struct shred {
    int64_t job, attempts;
};

void store_shred_add(struct store *store, struct shred shred);
void store_shred_remove(struct store *store, int64_t job);
/* Moves on to the one with the next higher id. False if there is none. */
bool store_shred_next(struct store *store, struct shred *shred);
