#include "client/link/link.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "client/interrupt.h"
#include "client/report.h"
#include "common/clock.h"
#include "common/json.h"
#include "common/units.h"

enum { READ_BYTES = 64 << 10 };

struct link link_new(struct path_options options)
{
    return (struct link){.deadline = UNBOUNDED, .wake_fd = -1, .options = options, .fd = -1};
}

void link_free(struct link *link)
{
    link_close(link);
    paths_free(&link->paths);
    json_decref(link->keep);
    json_decref(link->store);
}

const struct paths *link_paths(struct link *link)
{
    struct error error;
    if (!link->paths.socket && !paths_for_client(&link->options, &link->paths, &error))
        report_die_of(&error);
    return &link->paths;
}

/* As a notification, so that an older daemon's refusal does no harm. */
static void send_keep(struct link *link)
{
    if (!link->keep || link->fd < 0)
        return;
    json_auto_t *request =
        json_pack("{ss ss sO}", "jsonrpc", "2.0", "method", "job.keep", "params", link->keep);
    json_append_line(&link->out, request);
}

void link_keep(struct link *link, json_t *params)
{
    json_decref(link->keep);
    link->keep = params;
    send_keep(link);
}

int link_connect(struct link *link)
{
    struct sockaddr_un address;
    struct error error;
    if (!paths_socket_address(link_paths(link)->socket, &address, &error))
        report_die_of(&error);
    link->fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (link->fd < 0 || connect(link->fd, (struct sockaddr *)&address, sizeof address) < 0) {
        close_pointee(&link->fd);
        return -errno;
    }
    if (link->generation++ == 0)
        link->first_peer = link_peer(link);
    if (link->holds_ids || link->store)
        buffer_printf(&link->out, "{\"jsonrpc\":\"2.0\",\"id\":%d,\"method\":\"daemon.info\"}\n",
                      LINK_STORE_REQUEST);
    send_keep(link);
    return 0;
}

bool link_is_absent(int failure)
{
    return failure == -ENOENT || failure == -ECONNREFUSED;
}

void link_close(struct link *link)
{
    close_pointee(&link->fd);
    buffer_free(&link->in);
    buffer_free(&link->out);
    link->scanned = 0;
}

pid_t link_peer(const struct link *link)
{
    struct ucred peer = {0};
    socklen_t size = sizeof peer;
    getsockopt(link->fd, SOL_SOCKET, SO_PEERCRED, &peer, &size);
    return peer.pid;
}

int64_t link_send(struct link *link, const char *method, json_t *params)
{
    json_auto_t *request =
        json_pack("{ss sI ss sO*}", "jsonrpc", "2.0", "id", (json_int_t)++link->last_id, "method",
                  method, "params", params);
    json_append_line(&link->out, request);
    return link->last_id;
}

int64_t link_send_text(struct link *link, const char *method, const struct buffer *params)
{
    buffer_printf(&link->out, "{\"jsonrpc\":\"2.0\",\"id\":%lld,\"method\":\"%s\",\"params\":",
                  (long long)++link->last_id, method);
    buffer_append(&link->out, params->data, params->length);
    buffer_append(&link->out, "}\n", 2);
    return link->last_id;
}

/* LINK_READY means only that the socket, or the clock, is worth another look. */
static enum link_event watch(struct link *link, int fd, int64_t until)
{
    enum { SOCKET, INTERRUPT, READER, WAKE };
    struct pollfd watched[] = {
        [SOCKET] = {.fd = fd, .events = link->out.length ? POLLIN | POLLOUT : POLLIN},
        [INTERRUPT] = {.fd = interrupt_fd(), .events = POLLIN},
        [READER] = {.fd = link->watch_stdout ? STDOUT_FILENO : -1},
        [WAKE] = {.fd = link->wake_fd, .events = POLLIN},
    };
    int64_t left = (until < link->deadline ? until : link->deadline) - clock_monotonic_ms();
    poll(watched, COUNT_OF(watched), left < 0 ? 0 : left > INT_MAX ? INT_MAX : (int)left);

    if (watched[INTERRUPT].revents) {
        link->signal = interrupt_take();
        if (link->signal)
            return LINK_SIGNALLED;
    }
    if (watched[SOCKET].revents)
        return LINK_READY;
    if (watched[READER].revents)
        return LINK_NO_READER;
    if (watched[WAKE].revents)
        return LINK_WOKEN;
    return clock_monotonic_ms() >= link->deadline ? LINK_DEADLINE : LINK_READY;
}

enum link_event link_sleep(struct link *link, int64_t until)
{
    enum link_event event = LINK_READY;
    while (event == LINK_READY && clock_monotonic_ms() < until)
        event = watch(link, -1, until);
    return event;
}

static void send_some(struct link *link)
{
    ssize_t sent = send(link->fd, link->out.data, link->out.length, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (sent >= 0)
        buffer_consume(&link->out, (size_t)sent);
    else if (errno != EAGAIN && errno != EINTR)
        buffer_free(&link->out); /* Reading finds the end, and before it any word of why. */
}

static bool receive_some(struct link *link, int flags)
{
    ssize_t length = recv(link->fd, buffer_reserve(&link->in, READ_BYTES), READ_BYTES, flags);
    if (length > 0)
        buffer_commit(&link->in, (size_t)length);
    return length > 0 || (length < 0 && (errno == EAGAIN || errno == EINTR));
}

static json_t *take_message(struct link *link)
{
    const char *text = buffer_text(&link->in);
    const char *end = memchr(text + link->scanned, '\n', link->in.length - link->scanned);
    link->scanned = end ? 0 : link->in.length;
    if (!end)
        return NULL;
    json_error_t problem;
    json_t *message = json_loadb(text, (size_t)(end - text), JSON_ALLOW_NUL, &problem);
    if (!message)
        report_die(EX_UNAVAILABLE, "what answers at %s is not poold: %s", link->paths.socket,
                   problem.text);
    buffer_consume(&link->in, (size_t)(end - text) + 1);
    link->served = true;
    return message;
}

static bool waits_for_socket_alone(const struct link *link)
{
    return link->out.length == 0 && link->deadline == UNBOUNDED && link->wake_fd < 0 &&
           !link->watch_stdout && interrupt_fd() < 0;
}

enum link_event link_receive(struct link *link, json_t **message)
{
    for (;;) {
        if (link->out.length)
            send_some(link);
        *message = take_message(link);
        if (*message)
            return LINK_READY;
        bool blocking = waits_for_socket_alone(link);
        enum link_event event = blocking ? LINK_READY : watch(link, link->fd, UNBOUNDED);
        if (event != LINK_READY)
            return event;
        if (!receive_some(link, blocking ? 0 : MSG_DONTWAIT)) {
            link_close(link);
            return LINK_BROKEN;
        }
    }
}
