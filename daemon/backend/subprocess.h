/* Starts a child of the daemon, in a session of its own and with default signal settings. It uses
 * posix_spawn, since a fork would grow slower with the daemon's memory. */
#pragma once

#include <sys/types.h>

#include "common/buffer.h"

struct subprocess {
    const char *program; /* looked up on PATH unless it has a slash */
    const struct buffer *words;
    struct buffer *env;           /* K=V words, to which the inherited ones are added */
    const char *const *inherited; /* names of our variables, up to a NULL */
    const char *cwd;              /* NULL keeps ours */
    const int *fds; /* it gets fds[N] as its descriptor N, or /dev/null for -1, and no others */
    int fd_count;
};

/* Returns 0, or an errno. `pid` may be NULL. */
int subprocess_start(const struct subprocess *child, pid_t *pid);
