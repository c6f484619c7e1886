/* A connection is read in slices, so a flood cannot hold the loop, and not at all while much of
 * its replies is unread. The end of its input is not its end: after a half-close it is still
 * answered. Only a hang-up, which the kernel reports apart, withdraws its waiting calls; requests
 * that it had sent are still carried out. Nothing is freed before connections_settle(). */
#include "daemon/api/connection.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/limits.h"
#include "common/log.h"
#include "daemon/api/access.h"
#include "daemon/api/request.h"

#define READ_BYTES (64 << 10)
#define SLICE_NS 3000000

static size_t unsent(const struct connection *connection)
{
    return connection->out.length - connection->written;
}

static bool may_proceed(const struct connection *connection)
{
    return !connection->doomed && !connection->deferred && connection->holding == 0 &&
           unsent(connection) + connection->backlog < LIMIT_UNREAD_BYTES;
}

static void count_bytes(struct connection *connection, size_t bytes)
{
    connection->user->bytes += bytes - connection->counted;
    connection->counted = bytes;
}

static void mark_touched(struct connection *connection)
{
    if (!connection->touched)
        TAILQ_INSERT_TAIL(&connection->api->touched, connection, touched_link);
    connection->touched = true;
}

static void doom_largest(struct api *api, const struct client_user *user)
{
    struct connection *largest = NULL, *connection;
    LIST_FOREACH (connection, &api->connections, link)
        if (connection->user == user && !connection->doomed &&
            (!largest || connection->counted > largest->counted))
            largest = connection;
    if (!largest)
        return;
    log_warning("user %u is over the limit of %s for connections; closing that of process %d",
                user->uid, size_format(LIMIT_USER_BYTES).text, largest->pid);
    largest->doomed = largest->deaf = true;
    largest->user->doomed++;
    count_bytes(largest, 0);
    mark_touched(largest);
}

static void recount(struct connection *connection)
{
    if (!connection->doomed)
        count_bytes(connection,
                    connection->in.length + connection->out.length + connection->call_bytes);
}

void connection_touch(struct connection *connection)
{
    mark_touched(connection);
    recount(connection);
    if (connection->user->bytes > LIMIT_USER_BYTES)
        doom_largest(connection->api, connection->user);
}

void connection_send(struct connection *connection, const char *data, size_t length)
{
    if (!connection->deaf)
        buffer_append(&connection->out, data, length);
    connection_touch(connection);
}

bool connection_has_hung_up(const struct connection *connection)
{
    struct pollfd state = {.fd = connection->fd};
    return connection->deaf || poll(&state, 1, 0) > 0;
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
    /* What a doomed connection holds is no longer counted, so nothing is added until it is freed.
     */
    while (connection->searched < in->length && may_proceed(connection) &&
           !connection->user->doomed) {
        const char *end =
            memchr(in->data + connection->searched, '\n', in->length - connection->searched);
        const size_t length = (end ? (size_t)(end - in->data) : in->length) - taken;
        connection->searched = taken + length + (end != NULL);
        if (!end && length <= LIMIT_REQUEST_BYTES && !connection->skipping)
            break;
        take_line(connection, in->data + taken, length, end != NULL);
        if (connection->deferred) {
            connection->api->deferring = true;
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
        connection->deaf |= length < 0;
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
    connection->deaf |= status < 0 || (events & UV_PRIORITIZED);
    if ((status < 0 || (events & UV_READABLE)) && wants_input(connection))
        receive(connection);
    mark_touched(connection);
}

void connection_open(struct api *api, int fd, struct client_user *user, pid_t pid)
{
    struct connection *connection = xcalloc(1, sizeof(*connection));
    *connection = (struct connection){
        .api = api, .user = user, .pid = pid, .fd = fd, .poll.data = connection};
    uv_poll_init(api->engine->loop, &connection->poll, fd);
    LIST_INSERT_HEAD(&api->connections, connection, link);
    api->connection_count++;
    user->connections++;
    access_begin(connection);
    receive(connection);
}

static void transmit(struct connection *connection)
{
    if (unsent(connection) && !connection->deaf) {
        const ssize_t sent = send(connection->fd, connection->out.data + connection->written,
                                  unsent(connection), MSG_NOSIGNAL);
        connection->written += sent > 0 ? (size_t)sent : 0;
        connection->deaf = sent < 0 && errno != EAGAIN;
    }
    if (connection->deaf || unsent(connection) == 0)
        buffer_free(&connection->out);
    else if (connection->written > connection->out.length / 2)
        buffer_consume(&connection->out, connection->written);
    else
        return;
    connection->written = 0;
}

static void set_runnable(struct connection *connection, bool runnable)
{
    if (runnable && !connection->runnable)
        TAILQ_INSERT_TAIL(&connection->api->runnable, connection, runnable_link);
    else if (!runnable && connection->runnable)
        TAILQ_REMOVE(&connection->api->runnable, connection, runnable_link);
    connection->runnable = runnable;
}

static void on_closed(uv_handle_t *handle)
{
    free(handle->data);
}

void connection_close(struct connection *connection)
{
    transmit(connection);
    calls_withdraw_parked(connection);
    calls_detach(connection);
    retention_unpin(connection->api->engine, &connection->pin);
    lookup_abandon(connection->lookup);
    free(connection->unidentified);
    set_runnable(connection, false);
    if (connection->touched)
        TAILQ_REMOVE(&connection->api->touched, connection, touched_link);
    LIST_REMOVE(connection, link);
    count_bytes(connection, 0);
    connection->api->connection_count--;
    connection->user->connections--;
    connection->user->doomed -= connection->doomed;
    buffer_free(&connection->in);
    buffer_free(&connection->out);
    uv_close((uv_handle_t *)&connection->poll, on_closed);
    close(connection->fd);
}

static void settle(struct connection *connection)
{
    transmit(connection);
    if (connection->deaf)
        calls_withdraw_parked(connection);
    const bool answered =
        connection->deaf || (LIST_EMPTY(&connection->calls) && !unsent(connection));
    if (connection->doomed || (connection->at_end && !has_lines(connection) && answered)) {
        connection_close(connection);
        return;
    }
    TAILQ_REMOVE(&connection->api->touched, connection, touched_link);
    connection->touched = false;
    recount(connection);
    set_runnable(connection, has_lines(connection) && may_proceed(connection));
    const int events = (wants_input(connection) ? UV_READABLE : 0) |
                       (unsent(connection) ? UV_WRITABLE : 0) |
                       (connection->deaf ? 0 : UV_PRIORITIZED);
    if (events != connection->events)
        uv_poll_start(&connection->poll, events, on_poll);
    connection->events = events;
}

/* One slice a turn, in rotation, however many clients flood. */
static void on_idle(uv_idle_t *idle)
{
    struct api *api = idle->data;
    struct connection *connection = TAILQ_FIRST(&api->runnable);
    if (connection) {
        set_runnable(connection, false);
        take_lines(connection);
    }
}

static void resume_deferred(struct api *api)
{
    struct connection *connection;
    api->deferring = false;
    LIST_FOREACH (connection, &api->connections, link) {
        if (connection->deferred)
            mark_touched(connection);
        connection->deferred = false;
    }
}

void connections_settle(struct api *api)
{
    if (api->deferring && !engine_defers_changes(api->engine))
        resume_deferred(api);
    while (!TAILQ_EMPTY(&api->touched))
        settle(TAILQ_FIRST(&api->touched));
    if (TAILQ_EMPTY(&api->runnable))
        uv_idle_stop(&api->idle);
    else
        uv_idle_start(&api->idle, on_idle);
}
