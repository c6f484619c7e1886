/* Follows an allocation that Slurm may have, and each attempt to its end: steps 3 and 4 of
 * executor.h. */
#pragma once

#include "daemon/backend/slurm/executor.h"

void monitor_start(struct executor *executor);
