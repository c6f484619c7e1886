/* The daemon raises its own limit on open files, but what it starts gets the limit that it began
 * with: select() breaks on high descriptors, and some programs close every possible one. */
#pragma once

#include <sys/resource.h>
#include <sys/types.h>

/* `first` is the soft limit from before a restart, or 0 for the present one. */
void open_files_raise(rlim_t first);
rlim_t open_files_first(void);
/* Sets a child's soft limit back. */
void open_files_lower(pid_t child);
