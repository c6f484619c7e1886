/* Carries out what the core decides: spawns workers, starts jobs and retires workers. */
#pragma once

#include "daemon/engine/pools.h"

void dispatch_action(struct hosted_pool *pool, struct pool_action action);
/* Until the pool has nothing more to do. */
void dispatch_pool(struct hosted_pool *pool);
/* With `expire` it also retires the workers whose keep_alive has run out. */
void dispatch_all(bool expire);
/* Starts a queued job on what these running jobs hold, if it fits. Each waits for the next, and the
 * last for that job. */
void dispatch_sponsored(const struct job *job, const int64_t *waiting, size_t count);
