/* Accepting clients, and the server's part in each turn of the engine. */
#include "daemon/api/api.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "common/limits.h"
#include "daemon/api/access.h"
#include "daemon/api/events.h"

#define ACCEPTS_A_TURN 64
#define ACCEPT_RETRY 100
/* At a stop, a client that was just answered is likely to ask for the rest of a job's output. */
#define LINGER_QUIET 100
#define LINGER_MOST 2000

static void refuse(int fd, const struct error *error)
{
    AUTO_BUFFER struct buffer line = {0};
    call_format_error(&line, NULL, 0, error, NULL);
    send(fd, line.data, line.length, MSG_NOSIGNAL);
    close(fd);
}

static struct client_user *user_for(struct api *api, uid_t uid)
{
    struct client_user *user;
    LIST_FOREACH (user, &api->users, link)
        if (user->uid == uid)
            return user;
    user = xcalloc(1, sizeof(*user));
    user->uid = uid;
    LIST_INSERT_HEAD(&api->users, user, link);
    return user;
}

static void admit(struct api *api, int fd)
{
    struct ucred peer;
    socklen_t size = sizeof(peer);
    if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) < 0) {
        close(fd);
        return;
    }
    struct client_user *user = user_for(api, peer.uid);
    /* Nobody gets more than half of what others have left, so there is always room for another. */
    const size_t share =
        (api->connection_limit - (api->connection_count - user->connections) + 1) / 2;
    const size_t limit = share < LIMIT_CONNECTIONS ? share : LIMIT_CONNECTIONS;
    if (user->connections < limit) {
        connection_open(api, fd, user, peer.pid);
        return;
    }
    struct error error;
    error_set(&error, ERROR_UNAVAILABLE, "too many connections: the limit for one user is %zu",
              limit);
    refuse(fd, &error);
}

static int accept_one(const struct api *api)
{
    return accept4(api->listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
}

static void keep_spare(struct api *api)
{
    if (api->spare_fd < 0)
        api->spare_fd = open("/dev/null", O_RDONLY | O_CLOEXEC);
}

static bool refuse_with_spare(struct api *api, int cause)
{
    struct error error;
    error_set(&error, ERROR_UNAVAILABLE, "the daemon cannot take a connection: %s",
              strerror(cause));
    close_pointee(&api->spare_fd);
    const int fd = accept_one(api);
    const bool handled = fd >= 0 || errno == EAGAIN;
    if (fd >= 0)
        refuse(fd, &error);
    keep_spare(api);
    return handled;
}

static void on_listener(uv_poll_t *poll, int status, int events);

static void listen_again(uv_timer_t *timer)
{
    struct api *api = timer->data;
    keep_spare(api);
    uv_poll_start(&api->poll, UV_READABLE, on_listener);
}

static void on_listener(uv_poll_t *poll, int status, int events)
{
    (void)status;
    (void)events;
    struct api *api = poll->data;
    int fd = 0;
    for (int i = 0; i < ACCEPTS_A_TURN && (fd = accept_one(api)) >= 0; i++)
        admit(api, fd);
    if (fd >= 0 || errno == EAGAIN || errno == ECONNABORTED || refuse_with_spare(api, errno))
        return;
    uv_poll_stop(poll);
    uv_timer_start(&api->accept_timer, listen_again, ACCEPT_RETRY, 0);
}

/* A quarter of the descriptors is kept for workers, logs and the store. */
static size_t connection_limit(void)
{
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    return files.rlim_cur - files.rlim_cur / 4;
}

struct api *api_open(struct engine *engine, int listener)
{
    struct api *api = xcalloc(1, sizeof(*api));
    api->engine = engine;
    api->listener = listener;
    api->spare_fd = -1;
    api->connection_limit = connection_limit();
    TAILQ_INIT(&api->touched);
    TAILQ_INIT(&api->runnable);
    uv_poll_init(engine->loop, &api->poll, listener);
    uv_timer_init(engine->loop, &api->accept_timer);
    uv_timer_init(engine->loop, &api->linger_timer);
    uv_idle_init(engine->loop, &api->idle);
    api->poll.data = api->accept_timer.data = api->linger_timer.data = api->idle.data = api;
    listen_again(&api->accept_timer);
    access_adjust_socket(api);
    return api;
}

void api_replace_listener(struct api *api, int fresh)
{
    uv_poll_stop(&api->poll);
    dup3(fresh, api->listener, O_CLOEXEC);
    listen_again(&api->accept_timer);
    api->invited = api->opened_socket = false;
    access_adjust_socket(api);
}

bool api_has_clients(const struct api *api)
{
    return api->connection_count > 0;
}

static void on_settled(void *context)
{
    events_post(context);
    pool_waiters_check(context);
    access_adjust_socket(context);
}

static void on_released(void *context)
{
    connections_settle(context);
    if (events_report_missed(context))
        connections_settle(context);
}

static void on_reset(void *context, const struct error *cause)
{
    const struct api *api = context;
    struct connection *connection;
    LIST_FOREACH (connection, &api->connections, link)
        calls_fail_parked(connection, cause);
}

static void wake(uv_timer_t *timer)
{
    (void)timer;
}

static bool may_exit(void *context)
{
    struct api *api = context;
    const int64_t now = engine_now(api->engine);
    if (!api->linger_until)
        api->linger_until = now + LINGER_MOST;
    bool expected = false;
    const struct connection *connection;
    LIST_FOREACH (connection, &api->connections, link)
        expected |= connection->followed_at && now - connection->followed_at < LINGER_QUIET;
    if (!expected || now >= api->linger_until)
        return true;
    uv_timer_start(&api->linger_timer, wake, LINGER_QUIET / 4, 0);
    return false;
}

struct engine_hooks api_hooks(struct api *api)
{
    return (struct engine_hooks){api, on_settled, on_released, on_reset, may_exit};
}

static void on_closed(uv_handle_t *handle)
{
    struct api *api = handle->data;
    if (--api->open_handles == 0)
        free(api);
}

void api_close(struct api *api, bool for_good)
{
    static const char farewell[] =
        "{\"jsonrpc\":\"2.0\",\"method\":\"daemon.stopped\",\"params\":{}}\n";
    while (!LIST_EMPTY(&api->connections)) {
        struct connection *connection = LIST_FIRST(&api->connections);
        if (for_good)
            connection_send(connection, farewell, sizeof(farewell) - 1);
        connection_close(connection);
    }
    for (struct client_user *user = LIST_FIRST(&api->users), *next; user; user = next) {
        next = LIST_NEXT(user, link);
        free(user);
    }
    close_pointee(&api->spare_fd);
    uv_handle_t *const handles[] = {(uv_handle_t *)&api->poll, (uv_handle_t *)&api->accept_timer,
                                    (uv_handle_t *)&api->linger_timer, (uv_handle_t *)&api->idle};
    api->open_handles = COUNT_OF(handles);
    for (size_t i = 0; i < COUNT_OF(handles); i++)
        uv_close(handles[i], on_closed);
}
