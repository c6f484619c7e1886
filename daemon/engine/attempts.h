/* Learning how running attempts have ended: from workers and callers, and at start-up from what an
 * earlier daemon left. */
#pragma once

#include "daemon/store/jobs.h"

/* Applies all that workers and callers have reported, and withdraws what was on offer to workers.
 * False if there was no report. */
bool attempts_collect(void);
/* Adopts a job that an earlier daemon left running, or ends or requeues it. If it is `superseded`,
 * its worker went on to another. */
void attempts_recover(struct job *job, bool superseded);
