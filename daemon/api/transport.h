/* Reading requests from the clients' sockets, and writing replies to them. */
#pragma once

#include "daemon/api/connection.h"

void transport_open(struct connection *connection);
/* Frees it. */
void transport_close(struct connection *connection);
/* At the end of a turn: writes, closes and sets what to poll for. */
void transport_end_turn(void);
