/* Starting the caller's own daemon. */
#pragma once

#include "client/rpc/conn.h"

bool autostart_systemd_runs(void);
bool autostart_is_allowed(struct conn *conn);
/* Leaves the link connected, to our daemon or to that of a client that was quicker, or dies. */
void autostart_daemon(struct conn *conn);
