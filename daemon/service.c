#include "daemon/service.h"

#define SD_JOURNAL_SUPPRESS_LOCATION

#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <systemd/sd-daemon.h>
#include <systemd/sd-journal.h>
#include <unistd.h>

#include "daemon/engine/context.h"
#include "daemon/engine/job_counts.h"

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

void service_send_to_journal(const struct buffer *fields)
{
    static char priority[] = "PRIORITY=6";
    AUTO_FREE char **words = buffer_vector(fields);
    struct iovec parts[24] = {{priority, strlen(priority)}};
    size_t count = 1;
    for (; words[count - 1] && count < COUNT_OF(parts); count++)
        parts[count] = (struct iovec){words[count - 1], strlen(words[count - 1])};
    sd_journal_sendv(parts, (int)count);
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

static void describe(char *text, size_t size)
{
    if (engine->failure) {
        const char *cause = engine->failure->message;
        snprintf(text, size, "Failing: %.*s", (int)strcspn(cause, "\n"), cause);
        return;
    }
    snprintf(text, size, "%s%lld running, %lld queued, %lld waiting",
             engine->phase == PHASE_DRAINING   ? "Draining: "
             : engine->phase == PHASE_STOPPING ? "Stopping: "
             : engine->paused                  ? "Paused: "
                                               : "",
             (long long)job_counts->running, (long long)job_counts->queued,
             (long long)job_counts->waiting);
}

static void on_watchdog(UNUSED uv_timer_t *timer)
{
    sd_notify(false, "WATCHDOG=1");
}

/* The engine bounds a stop by stop_grace, which the unit cannot know. So TimeoutStopSec= is left to
 * end only a daemon that hangs. */
static void on_extension(uv_timer_t *timer)
{
    sd_notify(false, EXTENSION);
    timer_start(timer, on_extension, EXTENSION_EVERY);
}

/* Only a change starts the pause, so an idle daemon sleeps on. */
static void observe(UNUSED uv_prepare_t *observer)
{
    static uv_timer_t pause, extension;
    static enum phase phase;
    static char reported[384];
    if (engine->phase == phase && uv_is_active((uv_handle_t *)&pause))
        return;
    if (engine->phase != phase && engine->phase == PHASE_STOPPING) {
        sd_notify(false, "STOPPING=1");
        timer_start(&extension, on_extension, 0);
    }
    phase = engine->phase;
    char status[sizeof(reported)];
    describe(status, sizeof(status));
    if (strcmp(status, reported) == 0)
        return;
    memcpy(reported, status, sizeof(status));
    sd_notifyf(false, "STATUS=%s", status);
    timer_start(&pause, NULL, STATUS_PAUSE);
}

void service_watch(void)
{
    static uv_prepare_t observer;
    static uv_timer_t watchdog;
    if (!getenv("NOTIFY_SOCKET"))
        return;
    uv_prepare_init(engine->loop, &observer);
    uv_timer_init(engine->loop, &watchdog);
    /* libuv runs the latest such handle first, so this one sees the turn finished. */
    uv_prepare_start(&observer, observe);
    uint64_t limit_us = 0;
    if (sd_watchdog_enabled(false, &limit_us) > 0)
        uv_timer_start(&watchdog, on_watchdog, 0, limit_us / 3000 + 1);
}
