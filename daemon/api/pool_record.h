/* A pool as the protocol shows it. */
#pragma once

#include "daemon/api/call.h"
#include "daemon/engine/pools.h"

/* Without what the caller may not see. */
json_t *pool_record(const struct call *call, const struct hosted_pool *pool);
/* Its `worker_list`, by slot. */
json_t *pool_record_workers(const struct pool *core);
