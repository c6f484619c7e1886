/* Who a client is, and what it may call. Identity comes from peer credentials alone. */
#pragma once

#include "daemon/api/methods.h"

/* For another user's connection, holds its requests until the user has been looked up. */
void access_begin(struct connection *connection);
/* On success the call's uid is the one to act as: root acts as the daemon's owner. */
bool access_check(struct call *call, const struct method *method, struct error *error);
/* Once a turn: opens a private socket to everyone while some pool has an `allow`. */
void access_adjust_socket(bool is_new);
