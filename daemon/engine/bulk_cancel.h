/* The cancels of many jobs that follow from a rule: a batch's halt, and a pool's shutdown. Each is
 * stored while it is under way, so that a restart finishes it. */
#pragma once

#include "daemon/engine/pools.h"

/* Begins to watch for failures, and takes up what an earlier daemon left half done. */
void bulk_cancel_resume(void);
/* Cancels the batch's unstarted jobs if it has had too many failures. */
void bulk_cancel_check_halt(int64_t id);
/* Cancels all its jobs, over as many turns as that takes. */
void bulk_cancel_pool(const struct hosted_pool *pool);
/* Fails while that goes on. */
bool bulk_cancel_check_over(const struct hosted_pool *pool, struct error *error);
