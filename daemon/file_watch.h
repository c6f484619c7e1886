/* Notices when the store's files or the socket are removed or replaced under the daemon.
 *
 * Without its store the engine fails. A socket is made again, unless the store has gone too: then
 * nobody can reach the daemon any more, and it exits when its last client has left. */
#pragma once

#include <sys/stat.h>

#include "daemon/api/api.h"

struct file_watch {
    struct engine *engine;
    struct api *api;
    struct stat socket; /* the file that the daemon listens on */
    bool complained;
    int events; /* inotify */
    uv_poll_t poll;
    uv_timer_t timer;
};

/* engine_close() closes the handles; file_watch_end() comes after it. */
void file_watch_start(struct file_watch *watch, struct engine *engine, struct api *api);
void file_watch_end(struct file_watch *watch);
/* Whether the file at the socket's path is one that this daemon made. */
bool file_watch_owns_socket(const struct file_watch *watch);
