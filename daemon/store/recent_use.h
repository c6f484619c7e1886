/* What each user has lately used of each pool, so that turns stay fair across a restart. */
#pragma once

#include "daemon/core/turns.h"
#include "daemon/store/store.h"

/* Leaves the user alone if nothing is stored. */
void store_recent_use_load(struct store *store, const char *pool, struct pool_user *user);
void store_recent_use_save(struct store *store, const char *pool, const struct pool_user *user);
