#include "daemon/backend/local/channel.h"

#include <stdlib.h>
#include <sys/socket.h>

#include "daemon/backend/local/codec.h"

struct channel {
    uv_poll_t poll;
    int socket;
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
    ssize_t sent = send(channel->socket, channel->outbox.data + channel->sent,
                        channel->outbox.length - channel->sent, MSG_DONTWAIT | MSG_NOSIGNAL);

    if (sent >= 0) {
        channel->sent += (size_t)sent;
    } else if (errno != EAGAIN && errno != EINTR) {
        shutdown(channel->socket, SHUT_RDWR);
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
    struct record message;
    ssize_t got = recv(channel->socket, buffer_reserve(&channel->inbox, RECORD_BYTES), RECORD_BYTES,
                       MSG_DONTWAIT);

    if (got > 0)
        buffer_commit(&channel->inbox, (size_t)got);
    else if (got == 0 || (errno != EAGAIN && errno != EINTR))
        channel->callback(channel->owner, NULL);
    /* A callback that closes the channel also empties the inbox. */
    while ((got = codec_decode_message(&channel->inbox, &message)) != 0) {
        buffer_consume(&channel->inbox, (size_t)MAX(got, 0));
        channel->callback(channel->owner, got > 0 ? &message : NULL);
    }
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

struct channel *channel_open(uv_loop_t *loop, int socket, channel_callback *callback, void *owner)
{
    struct channel *channel = xcalloc(1, sizeof *channel);
    int result = uv_poll_init(loop, &channel->poll, socket);

    if (result < 0) {
        close_pointee(&socket);
        free(channel);
        errno = -result;
        return NULL;
    }
    channel->poll.data = channel;
    channel->socket = socket;
    channel->callback = callback;
    channel->owner = owner;
    watch(channel, UV_READABLE);
    return channel;
}

bool channel_is_backed_up(const struct channel *channel)
{
    return channel->outbox.length > 0;
}

void channel_send(struct channel *channel, const struct request *request)
{
    const bool was_backed_up = channel_is_backed_up(channel);

    codec_encode_request(request, &channel->outbox);
    if (!was_backed_up)
        flush(channel);
}

static void on_closed(uv_handle_t *handle)
{
    free(handle->data);
}

void channel_close(struct channel *channel)
{
    uv_close((uv_handle_t *)&channel->poll, on_closed);
    close_pointee(&channel->socket);
    buffer_free(&channel->inbox);
    buffer_free(&channel->outbox);
}
