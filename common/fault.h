/* Fault points for the crash tests. They exist only in a build with -DPOOLD_FAULTS.
 *
 * POOLD_FAULT=NAME:N:ACTION acts the Nth time that a process passes the point NAME. */
#pragma once

#include <stdbool.h>

#ifdef POOLD_FAULTS
/* True if the step that follows is to fail. */
bool fault_point(const char *name);
#else
static inline bool fault_point(const char *name)
{
    (void)name;
    return false;
}
#endif
