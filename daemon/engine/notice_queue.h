/* Sends the notices that are owed, and tries again those that fail.
 *
 * A notice is stored in the commit that ends its subject, and starts after that commit. So none is
 * ever missing. One is sent twice only if its sender is killed, or the power fails, before the
 * result is written. */
#pragma once

#include "daemon/store/notices.h"

/* Stores it. */
void notice_queue_add(const struct notice *notice);
/* Takes over the tries that an earlier daemon began. */
void notice_queue_resume(void);
/* After a pause. */
void notice_queue_wake(void);
void notice_queue_unload(void);
/* Whether one is being sent, or is about to have a try. */
bool notice_queue_is_busy(void);
