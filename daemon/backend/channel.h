/* A socket to a worker, or a pipe from a script, with buffers. It never blocks. */
#pragma once

#include <uv.h>

#include "common/buffer.h"

struct channel;

/* Called after each read. The owner consumes what it can use, and closes the channel if `ended`. */
typedef void channel_callback(void *owner, struct buffer *inbox, bool ended);

/* Takes over `fd`. NULL on failure, or if `fd` is -1; errno then says why. */
struct channel *channel_open(uv_loop_t *loop, int fd, channel_callback *callback, void *owner);
/* Takes over the bytes. A failure shows later, as the end of the channel. */
void channel_send(struct channel *channel, struct buffer bytes);
/* Whether some bytes wait for the other side to read earlier ones. */
bool channel_is_backed_up(const struct channel *channel);
/* Drops what is unsent. No callback follows, and the inbox lasts until the running one returns. */
void channel_close(struct channel *channel);
