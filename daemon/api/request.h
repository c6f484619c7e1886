/* From a line to a method. */
#pragma once

#include "daemon/api/connection.h"

/* False if it is to be offered again, once the engine no longer defers changes. */
bool request_handle(struct connection *connection, const char *line, size_t length);
void request_refuse_oversized(struct connection *connection);
