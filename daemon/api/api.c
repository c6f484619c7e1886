/* Accepting clients, and the server's part in each turn of the engine. */
#include "daemon/api/api.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "daemon/api/access.h"
#include "daemon/api/events.h"
#include "daemon/api/handlers.h"
#include "daemon/api/transport.h"
#include "daemon/engine/pools.h"

#define ACCEPTS_A_TURN 64
#define ACCEPT_RETRY 100
/* At a stop, a client that was just answered is likely to ask for the rest of a job's output. */
#define LINGER_QUIET 100
#define LINGER_MOST 2000

static int listener;
static int spare_fd = -1; /* given up for a moment, to refuse a client when descriptors run out */
static uv_poll_t listening;
static uv_timer_t accept_timer, linger_timer;
static size_t connection_limit;
static int64_t linger_until;

static void refuse(int fd, const struct error *error)
{
    AUTO_BUFFER struct buffer line = {0};
    call_format_error(&line, NULL, 0, error, NULL);
    send(fd, line.data, line.length, MSG_NOSIGNAL);
    close(fd);
}

static void admit(int fd)
{
    struct ucred peer;
    socklen_t size = sizeof(peer);
    if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) < 0) {
        close(fd);
        return;
    }
    struct error error;
    struct connection *connection = connection_add(fd, &peer, connection_limit, &error);
    if (connection)
        transport_open(connection);
    else
        refuse(fd, &error);
}

static int accept_one(void)
{
    return accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
}

static void keep_spare(void)
{
    if (spare_fd < 0)
        spare_fd = open("/dev/null", O_RDONLY | O_CLOEXEC);
}

static bool refuse_with_spare(int cause)
{
    struct error error;
    error_set(&error, ERROR_UNAVAILABLE, "the daemon cannot take a connection: %s",
              strerror(cause));
    close_pointee(&spare_fd);
    const int fd = accept_one();
    const bool handled = fd >= 0 || errno == EAGAIN;
    if (fd >= 0)
        refuse(fd, &error);
    keep_spare();
    return handled;
}

static void on_listener(uv_poll_t *poll, int status, int events);

static void listen_again(UNUSED uv_timer_t *timer)
{
    keep_spare();
    uv_poll_start(&listening, UV_READABLE, on_listener);
}

static void on_listener(uv_poll_t *poll, UNUSED int status, UNUSED int events)
{
    int fd = 0;
    for (int i = 0; i < ACCEPTS_A_TURN && (fd = accept_one()) >= 0; i++)
        admit(fd);
    if (fd >= 0 || errno == EAGAIN || errno == ECONNABORTED || refuse_with_spare(errno))
        return;
    uv_poll_stop(poll);
    timer_start(&accept_timer, listen_again, ACCEPT_RETRY);
}

void api_open(int fd)
{
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    /* A quarter of the descriptors is kept for workers, logs and the store. */
    connection_limit = files.rlim_cur - files.rlim_cur / 4;
    listener = fd;
    linger_until = 0;
    uv_poll_init(engine->loop, &listening, listener);
    listen_again(NULL);
    access_adjust_socket(true);
}

void api_replace_listener(int fresh)
{
    uv_poll_stop(&listening);
    dup3(fresh, listener, O_CLOEXEC);
    listen_again(NULL);
    access_adjust_socket(true);
}

bool api_has_clients(void)
{
    return connections_first() != NULL;
}

void api_retry_blocked_submits(void)
{
    struct hosted_pool *pool;
    POOLS_FOREACH (pool)
        blocked_retry(&pool->blocked, submit_call_retry);
}

bool api_may_exit(void)
{
    const int64_t now = engine_now();
    if (!linger_until)
        linger_until = now + LINGER_MOST;
    bool expected = false;
    for (const struct connection *client = connections_first(); client;
         client = LIST_NEXT(client, link))
        expected |= client->followed_at && now - client->followed_at < LINGER_QUIET;
    if (!expected || now >= linger_until)
        return true;
    timer_start(&linger_timer, NULL, LINGER_QUIET / 4);
    return false;
}

void api_before_commit(void)
{
    events_queue();
    pool_waiters_check();
    access_adjust_socket(false);
}

void api_fail_waiting_calls(const struct error *cause)
{
    calls_fail_parked(cause);
}

void api_after_commit(void)
{
    transport_end_turn();
    if (events_report_missed())
        transport_end_turn();
}

void api_close(bool for_good)
{
    static const char farewell[] =
        "{\"jsonrpc\":\"2.0\",\"method\":\"daemon.stopped\",\"params\":{}}\n";
    for (struct connection *connection; (connection = connections_first());) {
        if (for_good)
            connection_send(connection, farewell, sizeof(farewell) - 1);
        transport_close(connection);
    }
    close_pointee(&spare_fd);
}
