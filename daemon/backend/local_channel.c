#include "daemon/backend/local_channel.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>

struct channel {
    uv_poll_t poll;
    int socket;
    int events;
    channel_callback *callback;
    void *owner;
    struct buffer outbox;
    size_t sent;
    struct link_report report;
    size_t received;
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
    struct link_report *report = &channel->report;
    ssize_t got = recv(channel->socket, (char *)report + channel->received,
                       sizeof *report - channel->received, MSG_DONTWAIT);

    if (got < 0 && (errno == EAGAIN || errno == EINTR))
        return;
    if (got > 0)
        channel->received += (size_t)got;
    if (got <= 0 ||
        (channel->received >= sizeof report->header && report->header.version != LINK_VERSION)) {
        channel->callback(channel->owner, NULL);
    } else if (channel->received == sizeof *report) {
        channel->received = 0;
        channel->callback(channel->owner, report);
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

void channel_send(struct channel *channel, struct buffer *message)
{
    if (channel_is_backed_up(channel)) {
        buffer_append(&channel->outbox, message->data, message->length);
        buffer_free(message);
    } else if (message->length > 0) {
        channel->outbox = *message;
        *message = (struct buffer){0};
        flush(channel);
    }
}

static void on_closed(uv_handle_t *handle)
{
    free(handle->data);
}

void channel_close(struct channel *channel)
{
    uv_close((uv_handle_t *)&channel->poll, on_closed);
    close_pointee(&channel->socket);
    buffer_free(&channel->outbox);
}
