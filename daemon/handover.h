/* A restart executes poold anew in the same process. The lock and the listening socket stay open
 * across it, so no other daemon gets in between and no client is refused. */
#pragma once

#include <sys/resource.h>

#include "common/paths.h"

struct handover {
    int lock, listener; /* -1 for none */
    rlim_t open_files;  /* the limit that the first daemon began with, or 0 */
};

/* What the program before this one passed on. */
struct handover handover_take(void);
/* Returns only if it fails. `system` is --system, which says where an unnamed config is. */
void handover_execute(const char *program, const struct paths *paths, bool system,
                      struct handover handover);
