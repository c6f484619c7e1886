/* Pools that a client has added. Their settings are stored, and stand in the place of the config
 * file's: `pool set` lays changes over them, and `pool reset` returns to them. */
#pragma once

#include "daemon/engine/pools.h"

/* After pools_apply_config(). If the config has a pool of the same name, that takes over. */
void added_pools_apply(struct buffer *warnings);
/* NULL if it is refused. Adding the very same pool again changes nothing. */
struct hosted_pool *added_pools_add(const char *name, const struct pool_settings *given,
                                    struct error *error);
bool added_pools_remove(struct hosted_pool *pool, struct error *error);
