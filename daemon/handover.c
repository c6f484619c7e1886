#include "daemon/handover.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/buffer.h"
#include "common/log.h"

#define VARIABLE "POOLD_HANDOVER"
/* What jobs had from a daemon that passes on no limit. */
#define USUAL_OPEN_FILES 1024

struct handover handover_take(void)
{
    char *text = getenv(VARIABLE);
    if (!text)
        return (struct handover){-1, -1, 0};
    struct handover handover;
    handover.lock = (int)strtol(text, &text, 10);
    handover.listener = (int)strtol(text, &text, 10);
    handover.open_files = *text ? strtoull(text, NULL, 10) : USUAL_OPEN_FILES;
    unsetenv(VARIABLE);
    fcntl(handover.lock, F_SETFD, FD_CLOEXEC);
    fcntl(handover.listener, F_SETFD, FD_CLOEXEC);
    return handover;
}

/* The paths are passed whole, since the working directory has changed. */
static void write_command(struct buffer *words, const char *program, const struct paths *paths,
                          bool system)
{
    const char *const always[] = {program, "--state-dir", paths->state_dir, "--socket",
                                  paths->socket};
    for (size_t i = 0; i < COUNT_OF(always); i++)
        buffer_append_word(words, always[i]);
    if (paths->config_named) {
        buffer_append_word(words, "--config");
        buffer_append_word(words, paths->config);
    }
    if (system)
        buffer_append_word(words, "--system");
}

void handover_execute(const char *program, const struct paths *paths, bool system,
                      struct handover handover)
{
    AUTO_FREE char *descriptors = xasprintf("%d %d %llu", handover.lock, handover.listener,
                                            (unsigned long long)handover.open_files);
    setenv(VARIABLE, descriptors, 1);
    fcntl(handover.lock, F_SETFD, 0);
    fcntl(handover.listener, F_SETFD, 0);
    AUTO_BUFFER struct buffer words = {0};
    write_command(&words, program, paths, system);
    AUTO_FREE char **argv = buffer_vector(&words);
    execv(program, argv);
    log_error("cannot execute %s: %s; running jobs are left to the next daemon", program,
              strerror(errno));
}
