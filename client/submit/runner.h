/* A process of ours that runs one job and spools its output.
 *
 * It is apart from the client so that the job's timeout and output never wait for the daemon or
 * for a reader, and so that someone is left to end the job if the client is killed. */
#pragma once

#include "common/tree.h"

struct runner {
    pid_t pid;
    int channel;             /* readable when there is more output, or the job has ended */
    int spool[STREAM_COUNT]; /* unlinked files that grow; use pread() */
    bool ended;
    struct outcome outcome; /* once it has ended */
};

/* If it cannot be started, it has ended with ENDING_NOT_RUN. `private_fd` is closed in it. */
void runner_start(struct runner *runner, const struct tree_command *command, int private_fd);
/* Reads what the runner has sent on `channel`, without blocking. */
void runner_update(struct runner *runner);
void runner_stop(const struct runner *runner, enum ending ending);
void runner_signal(const struct runner *runner, int number);
void runner_free(struct runner *runner);
