/* Reading numbers from the kernel's small text files, under /proc and /sys. */
#pragma once

#include <stdint.h>

#include "common/buffer.h"

/* Replaces `text`. Returns 0 or a negative errno. */
int figures_read(const char *folder, const char *name, struct buffer *text);
/* The number after a line's first word `key`, or with a key of "" the first of all. One that is
 * followed by kB is in bytes. "max" is UNBOUNDED. If there is none, it is `otherwise`. */
int64_t figures_find(const struct buffer *text, const char *key, int64_t otherwise);
/* Both at once. */
int64_t figures_get(const char *folder, const char *name, const char *key, int64_t otherwise);
