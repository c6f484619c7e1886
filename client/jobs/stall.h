/* Explains a wait for a job that cannot start until somebody acts, which would look like a hang. */
#pragma once

#include "client/rpc/rpc.h"

/* After a second of waiting, checks the first of these jobs that has yet to start, and says if it
 * is stuck. `pages` may grow; NULL stops the watch. */
void stall_watch(struct conn *conn, json_t *pages);
/* The job that this process runs within, if that is one of this daemon's; else 0. */
json_int_t stall_own_job(struct conn *conn);
