/* The poold-worker program is kept open and executed through that descriptor. An upgrade that
 * replaces or removes the file therefore changes nothing until the daemon restarts. */
#pragma once

#include <sys/types.h>

#include "common/buffer.h"

const char *worker_program_path(void);
/* An O_PATH descriptor, or -1 with errno set. A program that was missing or broken is looked for
 * again, so that a repair takes effect. */
int worker_program_open(void);
/* Starts it with `arguments`, as `run_as` if that has words (see slurm/script.h). It gets fds[N] as
 * its descriptor N, or /dev/null for -1. Returns 0 or an errno. */
int worker_program_start(const struct buffer *run_as, const struct buffer *arguments,
                         const int fds[6], pid_t *pid);
