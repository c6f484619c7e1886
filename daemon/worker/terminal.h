/* A job's pseudo-terminal, and the clients that are attached to it.
 *
 * The daemon checks who a client is, connects to the socket for it, and hands that connection over.
 * From then on the client needs no daemon. Nothing here waits for a client: one that falls too far
 * behind skips to the recent output. */
#pragma once

#include "daemon/worker/messages.h"

struct terminal;

/* NULL, with errno set, on failure. */
struct terminal *terminal_open(const struct request *run);
int terminal_slave(const struct terminal *terminal);
/* These three serve a tree_host's `watch`, `ready` and `ended`. */
size_t terminal_watch(const struct terminal *terminal, struct pollfd *fds);
void terminal_serve(struct terminal *terminal, struct tree *tree, const struct pollfd *fds);
void terminal_drain(struct terminal *terminal, struct tree *tree);
void terminal_close(struct terminal *terminal);
