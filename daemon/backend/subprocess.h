/* Starts a child of the daemon, in a session of its own and with default signal settings. It uses
 * posix_spawn, since a fork would grow slower with the daemon's memory. */
#pragma once

#include <sys/types.h>

struct subprocess {
    const char *program; /* looked up on PATH unless it has a slash */
    char *const *argv, *const *envp;
    const char *cwd; /* NULL keeps ours */
    /* The child gets fds[N] as its descriptor N, or /dev/null for -1, and no others. No fds[N] may
     * be less than N, or it could be overwritten before it is copied. */
    const int *fds;
    int fd_count;
};

/* Returns 0, or an errno. `pid` may be NULL. */
int subprocess_start(const struct subprocess *child, pid_t *pid);
