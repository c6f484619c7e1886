#include "daemon/file_watch.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/inotify.h>
#include <unistd.h>

#include "common/log.h"
#include "daemon/api/listener.h"
#include "daemon/engine/stop.h"

/* The pause lets an `rm -r` finish, which a new socket in the folder would spoil. */
#define SOCKET_PAUSE_MS 250
#define SOCKET_RETRY_MS 1000
/* Unlinking a file that is open changes only its count of links, which is an attribute. */
#define GOING (IN_ATTRIB | IN_MOVE_SELF)

bool file_watch_owns_socket(const struct file_watch *watch)
{
    const struct paths *paths = watch->engine->paths;
    struct stat now;
    return !paths->socket_inherited && lstat(paths->socket, &now) == 0 &&
           now.st_dev == watch->socket.st_dev && now.st_ino == watch->socket.st_ino;
}

static void watch_socket(struct file_watch *watch)
{
    lstat(watch->engine->paths->socket, &watch->socket);
    inotify_add_watch(watch->events, watch->engine->paths->socket, GOING);
}

static void listen_again(struct file_watch *watch)
{
    const char *path = watch->engine->paths->socket;
    struct error error;
    AUTO_CLOSE int fresh = listener_open(path, &error);
    if (fresh >= 0) {
        api_replace_listener(watch->api, fresh);
        watch_socket(watch);
        log_warning("the socket %s was removed, and has been made again", path);
    } else if (!watch->complained) {
        log_error("the socket was removed or replaced: %s", error.message);
    }
    watch->complained = fresh < 0;
}

static void check_socket(uv_timer_t *timer)
{
    struct file_watch *watch = timer->data;
    if (watch->engine->paths->socket_inherited || file_watch_owns_socket(watch)) {
        uv_timer_stop(timer);
    } else if (store_is_in_place(watch->engine->store, &(struct error){0})) {
        listen_again(watch);
    } else if (!api_has_clients(watch->api)) {
        log_error("the state and the socket are both gone, so this daemon exits");
        stop_begin(watch->engine, PHASE_LEAVING);
    }
}

static void on_events(uv_poll_t *poll, int status, int events)
{
    (void)status;
    (void)events;
    struct file_watch *watch = poll->data;
    char unread[4096];
    while (read(watch->events, unread, sizeof(unread)) > 0)
        continue;
    engine_doubt_store(watch->engine);
    uv_timer_start(&watch->timer, check_socket, SOCKET_PAUSE_MS, SOCKET_RETRY_MS);
}

void file_watch_start(struct file_watch *watch, struct engine *engine, struct api *api)
{
    *watch = (struct file_watch){.engine = engine,
                                 .api = api,
                                 .events = inotify_init1(IN_CLOEXEC | IN_NONBLOCK),
                                 .poll.data = watch,
                                 .timer.data = watch};
    if (watch->events < 0 || inotify_add_watch(watch->events, ".", IN_MOVE_SELF) < 0)
        log_warning("cannot use inotify (%s), so a removed state folder or socket would go "
                    "unnoticed",
                    strerror(errno));
    for (size_t i = 0; i < STORE_FILES; i++)
        inotify_add_watch(watch->events, store_file_names[i], GOING);
    watch_socket(watch);
    uv_timer_init(engine->loop, &watch->timer);
    if (watch->events >= 0 && uv_poll_init(engine->loop, &watch->poll, watch->events) == 0)
        uv_poll_start(&watch->poll, UV_READABLE, on_events);
}

void file_watch_end(struct file_watch *watch)
{
    close_pointee(&watch->events);
}
