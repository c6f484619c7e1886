/* Starting a job at once, because a user asks for it. */
#pragma once

#include "daemon/store/jobs.h"

/* Any user may end a job's hold and its delay so. Only the daemon's owner passes a limit too. A
 * refusal changes nothing, unless it is that no worker could be started. */
bool forced_start(struct job *job, int64_t actor, struct error *error);
