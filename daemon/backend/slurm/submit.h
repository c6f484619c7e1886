/* Submits an attempt to Slurm: steps 1 and 2 of executor.h. */
#pragma once

#include "daemon/backend/slurm/executor.h"

void submit_start(struct executor *executor, const struct launch *launch);
