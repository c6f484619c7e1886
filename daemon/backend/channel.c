#include "daemon/backend/channel.h"

#include <stdlib.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <unistd.h>

/* The least that a read asks for. It grows with the inbox, so that an idle channel stays small. */
#define READ_BYTES 1024

struct channel {
    uv_poll_t poll;
    int fd;
    int events;
    channel_callback *callback;
    void *owner;
    struct buffer inbox, outbox;
    size_t sent; /* of the outbox */
};

static void on_ready(uv_poll_t *poll, int status, int events);

static void watch(struct channel *channel, int events)
{
    if (events != channel->events)
        uv_poll_start(&channel->poll, events, on_ready);
    channel->events = events;
}

static void flush(struct channel *channel)
{
    ssize_t sent = send(channel->fd, channel->outbox.data + channel->sent,
                        channel->outbox.length - channel->sent, MSG_DONTWAIT | MSG_NOSIGNAL);

    if (sent >= 0) {
        channel->sent += (size_t)sent;
    } else if (errno != EAGAIN && errno != EINTR) {
        shutdown(channel->fd, SHUT_RDWR);
        channel->sent = channel->outbox.length;
    }
    if (channel->sent == channel->outbox.length) {
        buffer_free(&channel->outbox);
        channel->sent = 0;
    }
    watch(channel, channel_is_backed_up(channel) ? UV_READABLE | UV_WRITABLE : UV_READABLE);
}

static void receive(struct channel *channel)
{
    const size_t room = MAX(channel->inbox.length, READ_BYTES);
    const ssize_t got = read(channel->fd, buffer_reserve(&channel->inbox, room), room);

    buffer_commit(&channel->inbox, (size_t)MAX(got, 0));
    if (got >= 0 || (errno != EAGAIN && errno != EINTR))
        channel->callback(channel->owner, &channel->inbox, got <= 0);
}

static void on_ready(uv_poll_t *poll, int status, int events)
{
    struct channel *channel = poll->data;

    /* libuv stops watching on an error, but a result may still be waiting to be read. */
    if (status < 0) {
        channel->events = 0;
        watch(channel, UV_READABLE);
    }
    if ((events & UV_WRITABLE) && channel_is_backed_up(channel))
        flush(channel);
    if (status < 0 || (events & UV_READABLE))
        receive(channel);
}

struct channel *channel_open(uv_loop_t *loop, int fd, channel_callback *callback, void *owner)
{
    struct channel *channel = xcalloc(1, sizeof *channel);
    int result = fd < 0 ? -errno : uv_poll_init(loop, &channel->poll, fd);

    if (result < 0) {
        close_pointee(&fd);
        free(channel);
        errno = -result;
        return NULL;
    }
    channel->poll.data = channel;
    channel->fd = fd;
    channel->callback = callback;
    channel->owner = owner;
    watch(channel, UV_READABLE);
    return channel;
}

bool channel_is_backed_up(const struct channel *channel)
{
    return channel->outbox.length > 0;
}

void channel_send(struct channel *channel, struct buffer bytes)
{
    if (channel_is_backed_up(channel)) {
        buffer_append(&channel->outbox, bytes.data, bytes.length);
        buffer_free(&bytes);
    } else {
        channel->outbox = bytes;
        flush(channel);
    }
}

static void on_closed(uv_handle_t *handle)
{
    struct channel *channel = handle->data;

    buffer_free(&channel->inbox);
    buffer_free(&channel->outbox);
    free(channel);
}

void channel_close(struct channel *channel)
{
    uv_close((uv_handle_t *)&channel->poll, on_closed);
    close_pointee(&channel->fd);
}
