/* Starts the main process of a tree. */
#pragma once

#include "common/tree_options.h"

/* Starts the command with `outputs` as its stdout and stderr, and returns its pid. On failure,
 * returns 0 and gives *outcome an exit code and a reason. */
pid_t spawn_command(const struct tree_command *command, const struct tree_host *host,
                    const int outputs[STREAM_COUNT], struct outcome *outcome);

/* Starts a process that empties the pipe until it has no writer, so that none dies of SIGPIPE. */
void spawn_discarder(int pipe);

/* Moves a new descriptor clear of 0, 1 and 2, which the child overwrites. Passes a failure on. */
int spawn_avoid_stdio(int fd);
