/* For the commands that add schedules. */
#pragma once

#include "client/rpc/conn.h"

/* Warns if nothing would start the daemon after a reboot. */
void service_hint(struct conn *conn);
