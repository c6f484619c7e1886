/* The daemon's end of one connection to a worker. It never blocks. */
#pragma once

#include <stdbool.h>
#include <uv.h>

#include "common/buffer.h"
#include "daemon/worker/link.h"

struct channel;

/* `report` is NULL when the connection has ended; the owner must then close the channel. */
typedef void channel_callback(void *owner, const struct link_report *report);

/* Takes over `socket`. NULL, with errno set, on failure. */
struct channel *channel_open(uv_loop_t *loop, int socket, channel_callback *callback, void *owner);
/* Takes the bytes out of `message`. A failure shows later, as the end of the connection. */
void channel_send(struct channel *channel, struct buffer *message);
/* Whether some bytes wait for the worker to read earlier ones. */
bool channel_is_backed_up(const struct channel *channel);
/* Drops what is unsent. No callback follows. */
void channel_close(struct channel *channel);
