#include "daemon/service.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#include "daemon/engine/pools.h"

#define STATUS_PAUSE 500
#define EXTENSION_EVERY 1000
#define EXTENSION "EXTEND_TIMEOUT_USEC=30000000"

bool service_logs_to_journal(void)
{
    const char *stream = getenv("JOURNAL_STREAM");
    struct stat status;
    if (!stream || fstat(STDERR_FILENO, &status) < 0)
        return false;
    AUTO_FREE char *own = xasprintf("%ju:%ju", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino);
    return strcmp(stream, own) == 0;
}

bool service_take_socket(struct paths *paths, int *listener, struct error *error)
{
    const int count = sd_listen_fds(false), fd = SD_LISTEN_FDS_START;
    if (count == 0)
        return true;
    struct sockaddr_un address = {0};
    socklen_t size = sizeof(address);
    if (count != 1 || sd_is_socket_unix(fd, SOCK_STREAM, true, NULL, 0) <= 0 ||
        getsockname(fd, (struct sockaddr *)&address, &size) < 0 || address.sun_path[0] != '/')
        return error_set(error, ERROR_INVALID,
                         "the socket unit must have one ListenStream=, with a path, and Accept=no");
    /* Clients now see our pid as their peer's, and not the manager's. */
    listen(fd, SOMAXCONN);
    free(paths->socket);
    paths->socket = xasprintf("%.*s", (int)sizeof(address.sun_path), address.sun_path);
    paths->socket_inherited = true;
    *listener = fd;
    return true;
}

void service_notify_ready(void)
{
    sd_notify(false, "READY=1");
}

void service_notify_reloading(void)
{
    sd_notify(false, "RELOADING=1");
}

static void describe(const struct engine *engine, char *text, size_t size)
{
    if (engine->failing.now) {
        const char *cause = engine->failing.cause.message;
        snprintf(text, size, "Failing: %.*s", (int)strcspn(cause, "\n"), cause);
        return;
    }
    long long queued = 0, waiting = 0;
    const struct hosted_pool *pool;
    TAILQ_FOREACH (pool, &engine->pools, link) {
        queued += (long long)queue_length(&pool->core.queue);
        waiting += pool->core.waiting;
    }
    snprintf(text, size, "%s%lld running, %lld queued, %lld waiting",
             engine->phase == PHASE_DRAINING   ? "Draining: "
             : engine->phase == PHASE_STOPPING ? "Stopping: "
                                               : "",
             engine->counts.unfinished - queued - waiting, queued, waiting);
}

static void on_pause_over(uv_timer_t *timer)
{
    (void)timer; /* The turn that follows reports what has changed. */
}

static void on_watchdog(uv_timer_t *timer)
{
    (void)timer;
    sd_notify(false, "WATCHDOG=1");
}

/* The engine bounds a stop by stop_grace, which the unit cannot know. So TimeoutStopSec= is left to
 * end only a daemon that hangs. */
static void on_extension(uv_timer_t *timer)
{
    (void)timer;
    sd_notify(false, EXTENSION);
}

/* Only a change starts the pause, so an idle daemon sleeps on. */
static void observe(uv_prepare_t *observer)
{
    struct service *service = observer->data;
    const enum phase phase = service->engine->phase;
    if (phase == service->phase && uv_is_active((uv_handle_t *)&service->pause))
        return;
    if (phase != service->phase && phase == PHASE_STOPPING) {
        sd_notify(false, "STOPPING=1");
        uv_timer_start(&service->extension, on_extension, 0, EXTENSION_EVERY);
    }
    service->phase = phase;
    char status[sizeof(service->status)];
    describe(service->engine, status, sizeof(status));
    if (strcmp(status, service->status) == 0)
        return;
    memcpy(service->status, status, sizeof(status));
    sd_notifyf(false, "STATUS=%s", status);
    uv_timer_start(&service->pause, on_pause_over, STATUS_PAUSE, 0);
}

void service_watch(struct service *service, const struct engine *engine)
{
    if (!getenv("NOTIFY_SOCKET"))
        return;
    *service = (struct service){.engine = engine, .observer.data = service};
    uv_prepare_init(engine->loop, &service->observer);
    uv_timer_init(engine->loop, &service->pause);
    uv_timer_init(engine->loop, &service->watchdog);
    uv_timer_init(engine->loop, &service->extension);
    /* libuv runs the latest such handle first, so this one sees the engine's turn finished. */
    uv_prepare_start(&service->observer, observe);
    uint64_t limit_us = 0;
    if (sd_watchdog_enabled(false, &limit_us) > 0)
        uv_timer_start(&service->watchdog, on_watchdog, 0, limit_us / 3000 + 1);
}
