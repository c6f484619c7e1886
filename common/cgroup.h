/* Control groups, each named by its folder. */
#pragma once

#include <stdbool.h>

#define CGROUP_ROOT "/sys/fs/cgroup"

/* This process's group of version 2, or if a controller is named, of version 1. NULL if it has
 * none. To be freed. */
char *cgroup_own(const char *controller);
/* Cuts the folder to its parent's. False if it was the root. */
bool cgroup_go_up(char *folder);
bool cgroup_write(const char *folder, const char *file, const char *text);
/* Kills all that is in the group. False if the kernel cannot. */
bool cgroup_kill(const char *folder);
/* The same, and removes it unless its processes are slow to die. */
void cgroup_remove(const char *folder);
/* Moves the processes of one group to another. */
void cgroup_move_all(const char *from, const char *to);
