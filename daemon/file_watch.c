#include "daemon/file_watch.h"

#include <errno.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/log.h"
#include "daemon/api/api.h"
#include "daemon/api/listener.h"
#include "daemon/engine/engine.h"
#include "daemon/engine/stop.h"

/* The pause lets an `rm -r` finish, which a new socket in the folder would spoil. */
#define SOCKET_PAUSE_MS 250
#define SOCKET_RETRY_MS 1000
/* Unlinking a file that is open changes only its count of links, which is an attribute. */
#define GOING (IN_ATTRIB | IN_MOVE_SELF)

static struct stat own_socket; /* the file that the daemon listens on */
static int inotify;
static uv_poll_t events;
static uv_timer_t socket_timer;

bool file_watch_owns_socket(void)
{
    struct stat now;
    return !engine->paths->socket_inherited && lstat(engine->paths->socket, &now) == 0 &&
           now.st_dev == own_socket.st_dev && now.st_ino == own_socket.st_ino;
}

static void watch_socket(void)
{
    lstat(engine->paths->socket, &own_socket);
    inotify_add_watch(inotify, engine->paths->socket, GOING);
}

static void listen_again(void)
{
    static bool complained;
    const char *path = engine->paths->socket;
    struct error error;
    AUTO_CLOSE int fresh = listener_open(path, &error);
    if (fresh >= 0) {
        api_replace_listener(fresh);
        watch_socket();
        log_warning("the socket %s was removed, and has been made again", path);
    } else if (!complained) {
        log_error("the socket was removed or replaced: %s", error.message);
    }
    complained = fresh < 0;
}

static void check_socket(uv_timer_t *timer)
{
    if (engine->paths->socket_inherited || file_watch_owns_socket())
        return;
    timer_start(timer, check_socket, SOCKET_RETRY_MS);
    if (store_is_in_place(engine->store, &(struct error){0})) {
        listen_again();
    } else if (!api_has_clients()) {
        log_error("the state and the socket are both gone, so this daemon exits");
        stop_begin(PHASE_LEAVING);
    }
}

static void on_events(UNUSED uv_poll_t *poll, UNUSED int status, UNUSED int ready)
{
    char unread[4096];
    while (read(inotify, unread, sizeof(unread)) > 0)
        continue;
    engine_doubt_store();
    timer_start(&socket_timer, check_socket, SOCKET_PAUSE_MS);
}

void file_watch_start(void)
{
    inotify = inotify_init1(IN_CLOEXEC | IN_NONBLOCK);
    if (inotify < 0 || inotify_add_watch(inotify, ".", IN_MOVE_SELF) < 0)
        log_warning("cannot use inotify (%s), so a removed state folder or socket would go "
                    "unnoticed",
                    strerror(errno));
    for (size_t i = 0; i < STORE_FILES; i++)
        inotify_add_watch(inotify, store_file_names[i], GOING);
    watch_socket();
    if (inotify >= 0 && uv_poll_init(engine->loop, &events, inotify) == 0)
        uv_poll_start(&events, UV_READABLE, on_events);
}
