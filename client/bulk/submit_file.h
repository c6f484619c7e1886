/* submit --file. */
#pragma once

#include "client/cli/command.h"

/* Returns the exit code. */
int submit_file(struct invocation *invocation, const char *path);
