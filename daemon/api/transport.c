/* A connection is read in slices, so a flood cannot hold the loop, and not at all while much of
 * its replies is unread. The end of its input is not its end: after a half-close it is still
 * answered. Only a hang-up, which the kernel reports apart, withdraws its waiting calls; requests
 * that it had sent are still carried out. Nothing is freed before transport_end_turn(). */
#include "daemon/api/transport.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/limits.h"
#include "daemon/api/access.h"
#include "daemon/api/connection_uploads.h"
#include "daemon/api/request.h"
#include "daemon/api/shared_memory.h"

#define READ_BYTES (64 << 10)
#define SLICE_NS 3000000

/* Those with requests that did not fit in their last slice. */
static TAILQ_HEAD(, connection) backlogged = TAILQ_HEAD_INITIALIZER(backlogged);
static uv_idle_t next_slice;
static bool deferring; /* some connection's next request */

static size_t unsent(const struct connection *connection)
{
    return connection->out.length - connection->written;
}

static bool may_proceed(const struct connection *connection)
{
    return !connection->evicted && !connection->deferred && connection->holding == 0 &&
           connection->enclosure.count == 0 &&
           unsent(connection) + connection->backlog < LIMIT_UNREAD_BYTES;
}

static void take_line(struct connection *connection, const char *line, size_t length, bool whole)
{
    if (!connection->skipping && length > LIMIT_REQUEST_BYTES)
        request_refuse_oversized(connection);
    else if (!connection->skipping)
        connection->deferred = !request_handle(connection, line, length);
    connection->skipping = !whole;
}

static void take_lines(struct connection *connection)
{
    const uint64_t deadline = uv_hrtime() + SLICE_NS;
    struct buffer *in = &connection->in;
    size_t taken = 0;
    /* What an evicted connection holds is no longer counted, so nothing is added until it is freed.
     */
    while (connection->searched < in->length && may_proceed(connection) &&
           !connection->user->evicted) {
        const char *end =
            memchr(in->data + connection->searched, '\n', in->length - connection->searched);
        const size_t length = (end ? (size_t)(end - in->data) : in->length) - taken;
        connection->searched = taken + length + (end != NULL);
        if (!end && length <= LIMIT_REQUEST_BYTES && !connection->skipping)
            break;
        take_line(connection, in->data + taken, length, end != NULL);
        if (connection->deferred) {
            deferring = true;
            connection->searched = taken;
            break;
        }
        taken = connection->searched;
        if (uv_hrtime() > deadline)
            break;
    }
    connection->searched -= taken;
    if (taken == in->length)
        buffer_free(in);
    else if (taken)
        buffer_consume(in, taken);
    connection_touch(connection);
}

static bool has_lines(const struct connection *connection)
{
    return connection->searched < connection->in.length;
}

static bool wants_input(const struct connection *connection)
{
    return !connection->at_end && !has_lines(connection) && may_proceed(connection);
}

static void receive(struct connection *connection)
{
    static char chunk[READ_BYTES];
    const ssize_t length = read(connection->fd, chunk, sizeof(chunk));
    if (length > 0) {
        buffer_append(&connection->in, chunk, (size_t)length);
    } else if (length == 0 || errno != EAGAIN) {
        connection->at_end = true;
        connection->hung_up |= length < 0;
        /* The last line needs no newline. */
        if (connection->in.length)
            buffer_append(&connection->in, "\n", 1);
    }
    take_lines(connection);
}

/* UV_PRIORITIZED is asked for only because libuv then reports a hang-up under that name. A client
 * that closes with replies unread is reported as an error, with no events, until all is read. */
static void on_poll(uv_poll_t *poll, int status, int events)
{
    struct connection *connection = poll->data;
    if (status < 0)
        connection->events = 0;
    connection->hung_up |= status < 0 || (events & UV_PRIORITIZED);
    if ((status < 0 || (events & UV_READABLE)) && wants_input(connection))
        receive(connection);
    connection_touch(connection);
}

void transport_open(struct connection *connection)
{
    uv_poll_init(engine->loop, &connection->poll, connection->fd);
    connection->poll.data = connection;
    access_begin(connection);
    receive(connection);
}

static bool open_enclosure(struct connection *connection, struct descriptors *opened)
{
    const struct enclosure *enclosure = &connection->enclosure;
    while (opened->count < enclosure->count) {
        const int fd = enclosure->open(connection, enclosure->names[opened->count]);
        if (fd < 0)
            return false;
        opened->fds[opened->count++] = fd;
    }
    return true;
}

/* The byte goes alone if the descriptors cannot be opened, or the kernel will not pass them. */
static ssize_t send_enclosure(struct connection *connection, char byte)
{
    AUTO_DESCRIPTORS struct descriptors opened = {0};
    if (open_enclosure(connection, &opened)) {
        const ssize_t sent = descriptors_send(connection->fd, byte, &opened);
        if (sent > 0 || errno == EAGAIN)
            return sent;
    }
    return send(connection->fd, &byte, 1, MSG_NOSIGNAL);
}

/* Sends what is ahead of the enclosure, or that, or the rest. False if the socket took less. */
static bool send_piece(struct connection *connection)
{
    const char *data = connection->out.data + connection->written;
    const size_t length =
        connection->enclosure.count ? connection->before_enclosure : unsent(connection);
    const ssize_t sent = length ? send(connection->fd, data, length, MSG_NOSIGNAL)
                                : send_enclosure(connection, *data);
    if (sent < 0) {
        connection->hung_up = errno != EAGAIN;
        return false;
    }
    connection->written += (size_t)sent;
    if (length == 0)
        connection->enclosure.count = 0;
    else if (connection->enclosure.count)
        connection->before_enclosure -= (size_t)sent;
    return (size_t)sent >= length;
}

static void transmit(struct connection *connection)
{
    for (bool room = true; room && unsent(connection) && !connection->hung_up;)
        room = send_piece(connection);
    if (connection->hung_up)
        connection->enclosure.count = 0;
    if (connection->hung_up || unsent(connection) == 0)
        buffer_free(&connection->out);
    else if (connection->written > connection->out.length / 2)
        buffer_consume(&connection->out, connection->written);
    else
        return;
    connection->written = 0;
}

static void set_backlogged(struct connection *connection, bool waits)
{
    if (waits && !connection->backlogged)
        TAILQ_INSERT_TAIL(&backlogged, connection, backlog_link);
    else if (!waits && connection->backlogged)
        TAILQ_REMOVE(&backlogged, connection, backlog_link);
    connection->backlogged = waits;
}

static void on_closed(uv_handle_t *handle)
{
    free(handle->data);
}

void transport_close(struct connection *connection)
{
    transmit(connection);
    calls_withdraw_parked(connection);
    calls_detach(connection);
    retention_unpin(&connection->pin);
    lookup_abandon(connection->lookup);
    free(connection->unidentified);
    set_backlogged(connection, false);
    connection_uploads_close(connection);
    connection_remove(connection);
    for (size_t area = 0; area < SHARED_AREAS; area++)
        shared_memory_free(connection, area);
    buffer_free(&connection->in);
    buffer_free(&connection->out);
    uv_close((uv_handle_t *)&connection->poll, on_closed);
    close(connection->fd);
}

static void settle(struct connection *connection)
{
    transmit(connection);
    if (connection->hung_up)
        calls_withdraw_parked(connection);
    const bool answered =
        connection->hung_up || (LIST_EMPTY(&connection->calls) && !unsent(connection));
    if (connection->evicted || (connection->at_end && !has_lines(connection) && answered)) {
        transport_close(connection);
        return;
    }
    connection_untouch(connection);
    set_backlogged(connection, has_lines(connection) && may_proceed(connection));
    const int events = (wants_input(connection) ? UV_READABLE : 0) |
                       (unsent(connection) ? UV_WRITABLE : 0) |
                       (connection->hung_up ? 0 : UV_PRIORITIZED);
    if (events != connection->events)
        uv_poll_start(&connection->poll, events, on_poll);
    connection->events = events;
}

/* One slice a turn, in rotation, however many clients flood. */
static void on_idle(UNUSED uv_idle_t *idle)
{
    struct connection *connection = TAILQ_FIRST(&backlogged);
    if (connection) {
        set_backlogged(connection, false);
        take_lines(connection);
    }
}

static void resume_deferred(void)
{
    deferring = false;
    for (struct connection *client = connections_first(); client;
         client = LIST_NEXT(client, link)) {
        if (client->deferred)
            connection_touch(client);
        client->deferred = false;
    }
}

void transport_end_turn(void)
{
    if (deferring && !engine_defers_changes())
        resume_deferred();
    for (struct connection *touched; (touched = connections_first_touched());)
        settle(touched);
    if (!next_slice.loop || uv_is_closing((uv_handle_t *)&next_slice))
        uv_idle_init(engine->loop, &next_slice);
    if (TAILQ_EMPTY(&backlogged))
        uv_idle_stop(&next_slice);
    else
        uv_idle_start(&next_slice, on_idle);
}
