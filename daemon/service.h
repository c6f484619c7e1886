/* What a service manager gives the daemon and hears from it. Without one, all this does nothing.
 *
 * Its variables stay set. Workers get none of them, and after a restart by exec they still hold,
 * since the pid and the socket's descriptor are the same. */
#pragma once

#include "common/buffer.h"
#include "common/paths.h"

bool service_logs_to_journal(void);
/* One entry, from K=V words. */
void service_send_to_journal(const struct buffer *fields);
/* If a socket was passed in, sets *listener and puts its path in `paths`. */
bool service_take_socket(struct paths *paths, int *listener, struct error *error);

/* Goes before turns_start(). engine_close() closes the handles. */
void service_watch(void);
void service_notify_ready(void);
void service_notify_reloading(void);
