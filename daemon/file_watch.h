/* Notices when the store's files or the socket are removed or replaced under the daemon.
 *
 * Without its store the engine fails. A socket is made again, unless the store has gone too: then
 * nobody can reach the daemon any more, and it exits when its last client has left. */
#pragma once

#include <stdbool.h>

/* engine_close() closes the handles. */
void file_watch_start(void);
/* Whether the file at the socket's path is one that this daemon made. */
bool file_watch_owns_socket(void);
