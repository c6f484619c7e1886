#include "daemon/handover.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/log.h"

#define VARIABLE "POOLD_HANDOVER"

struct handover handover_take(void)
{
    char *text = getenv(VARIABLE);
    if (!text)
        return (struct handover){-1, -1};
    struct handover handover;
    handover.lock = (int)strtol(text, &text, 10);
    handover.listener = (int)strtol(text, &text, 10);
    unsetenv(VARIABLE);
    fcntl(handover.lock, F_SETFD, FD_CLOEXEC);
    fcntl(handover.listener, F_SETFD, FD_CLOEXEC);
    return handover;
}

void handover_execute(const char *program, const struct paths *paths, struct handover handover)
{
    AUTO_FREE char *descriptors = xasprintf("%d %d", handover.lock, handover.listener);
    setenv(VARIABLE, descriptors, 1);
    fcntl(handover.lock, F_SETFD, 0);
    fcntl(handover.listener, F_SETFD, 0);
    /* The paths are passed whole, since the working directory has changed. */
    execl(program, program, "--state-dir", paths->state_dir, "--socket", paths->socket,
          paths->config_named ? "--config" : NULL, paths->config, NULL);
    log_error("cannot execute %s: %s; running jobs are left to the next daemon", program,
              strerror(errno));
}
