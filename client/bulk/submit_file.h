/* submit --file. */
#pragma once

#include "client/command.h"

/* Returns the exit code. */
int submit_file(struct invocation *invocation, const char *path);
