/* Learning how running attempts have ended: from workers and callers, and at start-up from what an
 * earlier daemon left. */
#pragma once

#include "daemon/store/jobs.h"

/* Applies all that workers and callers have reported since the last call. False if that is nothing.
 */
bool attempts_collect(void);
/* Adopts a job that an earlier daemon left running, or ends or requeues it. */
void attempts_recover(struct job *job);
