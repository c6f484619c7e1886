/* Running another program in the foreground. */
#pragma once

#include "common/buffer.h"

/* Waits for it, and leaves Ctrl-C to it meanwhile. `out` is to be its stdout. Returns its exit code
 * as a shell would give it. */
int program_run(const struct buffer *words, int out);
