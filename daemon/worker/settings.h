/* Gives the process of a job or hook the pool's `worker` settings, and the job's user. */
#pragma once

#include "daemon/worker/messages.h"

/* Runs in the vfork child. Returns NULL, or with errno set what could not be done. */
const char *settings_apply(const struct request *run);
