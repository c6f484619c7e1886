/* Turns a launch into the RUN request for a worker. */
#pragma once

#include "daemon/backend/backend.h"
#include "daemon/backend/local/channel.h"

void run_request_send(struct channel *channel, const struct launch *launch,
                      const struct executor_setup *setup);
