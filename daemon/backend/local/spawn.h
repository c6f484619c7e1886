/* Starts and reaps worker processes. */
#pragma once

#include "daemon/backend/backend.h"

bool spawn_init(uv_loop_t *loop, struct error *error);
/* Returns our end of the connection, or -1 with nothing left behind. */
int spawn_worker(const struct executor_setup *setup, pid_t *pid, struct error *error);
/* Starts a worker that only sends a notice. It gets the two descriptors. */
bool spawn_notifier(int result, int request, struct error *error);
/* Whether this process runs the very file that new workers are started from. */
bool worker_runs_our_program(pid_t worker);
/* Whether this is a worker that a signal has stopped. */
bool worker_is_stopped(pid_t worker);
