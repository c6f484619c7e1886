/* Carries out what the core decides: spawns workers, starts jobs and retires workers. */
#pragma once

#include "daemon/engine/pools.h"

void dispatch_action(struct hosted_pool *pool, struct pool_action action);
/* Until the pool has nothing more to do. */
void dispatch_pool(struct hosted_pool *pool);
/* With `expire` it also retires the workers whose keep_alive has run out. */
void dispatch_all(bool expire);
