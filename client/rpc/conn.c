#include "client/rpc/conn.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "client/io/interrupt.h"
#include "client/io/report.h"
#include "common/clock.h"
#include "common/json.h"
#include "common/units.h"

enum { READ_BYTES = 64 << 10 };

struct conn conn_new(struct path_options options)
{
    return (struct conn){.deadline = UNBOUNDED, .wake_fd = -1, .options = options, .fd = -1};
}

void conn_free(struct conn *conn)
{
    conn_close(conn);
    paths_free(&conn->paths);
    json_decref(conn->keep);
    json_decref(conn->store);
}

const struct paths *conn_paths(struct conn *conn)
{
    struct error error;
    if (!conn->paths.socket && !paths_for_client(&conn->options, &conn->paths, &error))
        report_die_of(&error);
    return &conn->paths;
}

/* `id` is 0 for a notification. */
static void queue_request(struct conn *conn, int64_t id, const char *method,
                          const struct buffer *params)
{
    buffer_printf(&conn->out, "{\"jsonrpc\":\"2.0\",");
    if (id)
        buffer_printf(&conn->out, "\"id\":%lld,", (long long)id);
    buffer_printf(&conn->out, "\"method\":\"%s\"", method);
    if (params && params->length > 0) {
        buffer_printf(&conn->out, ",\"params\":");
        buffer_append(&conn->out, params->data, params->length);
    }
    buffer_append(&conn->out, "}\n", 2);
}

/* As a notification, so that an older daemon's refusal does no harm. */
static void send_keep(struct conn *conn)
{
    if (!conn->keep || conn->fd < 0)
        return;
    AUTO_BUFFER struct buffer params = {0};
    json_append(&params, conn->keep);
    queue_request(conn, 0, "job.keep", &params);
}

void conn_keep(struct conn *conn, json_t *params)
{
    json_decref(conn->keep);
    conn->keep = params;
    send_keep(conn);
}

int conn_connect(struct conn *conn)
{
    struct sockaddr_un address;
    struct error error;
    if (!paths_socket_address(conn_paths(conn)->socket, &address, &error))
        report_die_of(&error);
    conn->fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (conn->fd < 0 || connect(conn->fd, (struct sockaddr *)&address, sizeof address) < 0) {
        close_pointee(&conn->fd);
        return -errno;
    }
    if (conn->generation++ == 0)
        conn->first_peer = conn_peer(conn);
    if (conn->holds_ids || conn->store)
        queue_request(conn, CONN_STORE_REQUEST, "daemon.info", NULL);
    send_keep(conn);
    return 0;
}

bool conn_is_absent(int failure)
{
    return failure == -ENOENT || failure == -ECONNREFUSED;
}

void conn_close(struct conn *conn)
{
    close_pointee(&conn->fd);
    buffer_free(&conn->in);
    buffer_free(&conn->out);
    descriptors_close(&conn->passed);
    conn->scanned = 0;
}

pid_t conn_peer(const struct conn *conn)
{
    struct ucred peer = {0};
    socklen_t size = sizeof peer;
    getsockopt(conn->fd, SOL_SOCKET, SO_PEERCRED, &peer, &size);
    return peer.pid;
}

int64_t conn_send(struct conn *conn, const char *method, const struct buffer *params)
{
    queue_request(conn, ++conn->last_id, method, params);
    return conn->last_id;
}

/* CONN_READY means only that the socket, or the clock, is worth another look. */
static enum conn_event watch(struct conn *conn, int fd, int64_t until)
{
    enum { SOCKET, INTERRUPT, READER, WAKE };
    struct pollfd watched[] = {
        [SOCKET] = {.fd = fd, .events = conn->out.length ? POLLIN | POLLOUT : POLLIN},
        [INTERRUPT] = {.fd = interrupt_fd(), .events = POLLIN},
        [READER] = {.fd = conn->watch_stdout ? STDOUT_FILENO : -1},
        [WAKE] = {.fd = conn->wake_fd, .events = POLLIN},
    };
    int64_t left = (until < conn->deadline ? until : conn->deadline) - clock_monotonic_ms();
    poll(watched, COUNT_OF(watched), left < 0 ? 0 : left > INT_MAX ? INT_MAX : (int)left);

    if (watched[INTERRUPT].revents) {
        conn->signal = interrupt_take();
        if (conn->signal)
            return CONN_SIGNALLED;
    }
    if (watched[SOCKET].revents)
        return CONN_READY;
    if (watched[READER].revents)
        return CONN_NO_READER;
    if (watched[WAKE].revents)
        return CONN_WOKEN;
    return clock_monotonic_ms() >= conn->deadline ? CONN_DEADLINE : CONN_READY;
}

enum conn_event conn_sleep(struct conn *conn, int64_t until)
{
    enum conn_event event = CONN_READY;
    while (event == CONN_READY && clock_monotonic_ms() < until)
        event = watch(conn, -1, until);
    return event;
}

static void send_some(struct conn *conn)
{
    ssize_t sent = send(conn->fd, conn->out.data, conn->out.length, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (sent >= 0)
        buffer_consume(&conn->out, (size_t)sent);
    else if (errno != EAGAIN && errno != EINTR)
        buffer_free(&conn->out); /* A read will meet the end, and any error message before it. */
}

static bool receive_some(struct conn *conn, int flags)
{
    descriptors_close(&conn->passed); /* Every whole message has been taken. */
    ssize_t length = descriptors_receive(conn->fd, buffer_reserve(&conn->in, READ_BYTES),
                                         READ_BYTES, flags, &conn->passed);
    if (length > 0)
        buffer_commit(&conn->in, (size_t)length);
    return length > 0 || (length < 0 && (errno == EAGAIN || errno == EINTR));
}

static json_t *take_message(struct conn *conn)
{
    const char *text = buffer_text(&conn->in);
    const char *end = memchr(text + conn->scanned, '\n', conn->in.length - conn->scanned);
    conn->scanned = end ? 0 : conn->in.length;
    if (!end)
        return NULL;
    json_error_t problem;
    json_t *message = json_loadb(text, (size_t)(end - text), JSON_ALLOW_NUL, &problem);
    if (!message)
        report_die(EX_UNAVAILABLE, "what answers at %s is not poold: %s", conn->paths.socket,
                   problem.text);
    buffer_consume(&conn->in, (size_t)(end - text) + 1);
    conn->served = true;
    return message;
}

struct descriptors conn_take_descriptors(struct conn *conn)
{
    if (conn->in.length > 0)
        return (struct descriptors){0};
    const struct descriptors taken = conn->passed;
    conn->passed.count = 0;
    return taken;
}

static bool waits_for_socket_alone(const struct conn *conn)
{
    return conn->out.length == 0 && conn->deadline == UNBOUNDED && conn->wake_fd < 0 &&
           !conn->watch_stdout && interrupt_fd() < 0;
}

enum conn_event conn_receive(struct conn *conn, json_t **message)
{
    for (;;) {
        if (conn->out.length)
            send_some(conn);
        *message = take_message(conn);
        if (*message)
            return CONN_READY;
        bool blocking = waits_for_socket_alone(conn);
        enum conn_event event = blocking ? CONN_READY : watch(conn, conn->fd, UNBOUNDED);
        if (event != CONN_READY)
            return event;
        if (!receive_some(conn, blocking ? 0 : MSG_DONTWAIT)) {
            conn_close(conn);
            return CONN_BROKEN;
        }
    }
}
