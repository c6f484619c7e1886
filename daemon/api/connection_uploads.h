/* The uploads that a connection has written. Those that no job has go when the client does. */
#pragma once

#include "daemon/api/connection.h"

/* False if it has too many others. */
bool connection_uploads_add(struct connection *connection, const char *name, struct error *error);
/* They stay if it is the daemon that closes, since the client may come back. */
void connection_uploads_close(struct connection *connection);
