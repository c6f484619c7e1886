/* The worker's side of its pool's board. */
#pragma once

#include "daemon/worker/messages.h"

/* Notes what a RUN from the daemon says of the board. */
void claim_prepare(const struct request *run);
/* Takes the first job on offer, if there is one and this worker may. The request's buffers then
 * point into *bytes, but for its pool_env. The caller frees both. */
bool claim_next(struct request *request, struct buffer *bytes);
/* The daemon that named the board is gone. */
void claim_forget(void);
