/* The back end whose executors are seats: each holds at most one job in Slurm. */
#pragma once

#include "daemon/backend/backend.h"

extern const struct backend slurm_backend;

void slurm_start(uv_loop_t *loop);
