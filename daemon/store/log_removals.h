/* The pruned jobs whose log files are yet to be removed, so that a crash leaves none behind. */
#pragma once

#include "daemon/store/store.h"

struct log_removal {
    int64_t job, attempts;
};

void store_log_removal_add(struct store *store, struct log_removal removal);
void store_log_removal_remove(struct store *store, int64_t job);
/* Moves on to the one with the next higher id. False if there is none. */
bool store_log_removal_next(struct store *store, struct log_removal *removal);
