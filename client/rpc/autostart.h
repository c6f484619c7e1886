/* Starting the caller's own daemon. */
#pragma once

#include "client/rpc/conn.h"

bool autostart_systemd_runs(void);
bool autostart_is_allowed(struct conn *conn);
/* Connects to the daemon that it starts, or to one that another client started first; or exits. */
void autostart_daemon(struct conn *conn);
