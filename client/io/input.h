/* Reading what a user pipes in. */
#pragma once

#include <sys/types.h>

#include "common/buffer.h"

/* Waits for more and appends it. Returns how much: 0 at the end, or -1 with errno. */
ssize_t input_read(int fd, struct buffer *into);
