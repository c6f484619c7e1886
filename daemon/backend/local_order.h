/* Puts a launch into a worker's terms. */
#pragma once

#include "daemon/backend/backend.h"

/* Appends the RUN message. */
void local_order_write(struct buffer *message, const struct launch *launch, const char *pool,
                       uint32_t slot);
