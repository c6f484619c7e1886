/* The daemon's end of one connection to a worker. It never blocks. */
#pragma once

#include <uv.h>

#include "daemon/worker/messages.h"
#include "daemon/worker/record.h"

struct channel;

/* `message` is NULL when the connection has ended; the owner must then close the channel. */
typedef void channel_callback(void *owner, const struct record *message);

/* Takes over `socket`. NULL, with errno set, on failure. */
struct channel *channel_open(uv_loop_t *loop, int socket, channel_callback *callback, void *owner);
/* Uses the version in its header. A failure shows later, as the end of the connection. */
void channel_send(struct channel *channel, const struct request *request);
/* Whether some bytes wait for the worker to read earlier ones. */
bool channel_is_backed_up(const struct channel *channel);
/* Drops what is unsent. No callback follows. */
void channel_close(struct channel *channel);
