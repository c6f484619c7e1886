/* Running the command of a request, in the environment that it asks for. */
#pragma once

#include "daemon/worker/messages.h"

/* Sets `env` to the request's variables, with those of its env files. Each file is read by a
 * process that `host` prepares, and so with the rights of the job's user. If one cannot be used,
 * *outcome is final. */
bool command_read_env(const struct request *run, const struct tree_host *host, struct buffer *env,
                      struct outcome *outcome);
/* It borrows from both. */
struct tree_command command_of(const struct request *run, const struct buffer *env);
