/* The back end whose executors are poold-worker processes on this machine. */
#pragma once

#include "daemon/backend/backend.h"

extern const struct backend local_backend;

bool local_start(uv_loop_t *loop, struct error *error);
