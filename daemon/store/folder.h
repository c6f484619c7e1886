/* The state folder. */
#pragma once

#include "common/error.h"

/* Makes the folder, takes its lock and makes it the working directory. Returns the descriptor that
 * holds the lock, or -1. `held` is that descriptor if this process has it already, else -1. */
int folder_enter(const char *path, int held, struct error *error);
