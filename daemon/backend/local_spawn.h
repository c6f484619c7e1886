/* Starts and reaps worker processes. */
#pragma once

#include "daemon/backend/backend.h"

bool local_spawn_start(uv_loop_t *loop, struct error *error);
/* Returns our end of the link, or -1 with nothing left behind. */
int local_spawn(const struct executor_setup *setup, pid_t *pid, struct error *error);
/* Whether this is a worker that a signal has stopped. */
bool local_spawn_is_stopped(pid_t worker);
