/* Fault points for the crash tests. They exist only in a build with -DPOOLD_FAULTS.
 *
 * POOLD_FAULT=NAME:N:ACTION[,...] acts the Nth time that a process passes the point NAME, or every
 * time if N is `*`. The actions:
 *
 *   kill         SIGKILL this process
 *   kill-daemon  SIGKILL the daemon
 *   kill-both    in a worker, SIGKILL its daemon and itself; in the daemon, its children and itself
 *   stop         SIGSTOP this process
 *   fail         the step that follows fails, where the point allows it
 *
 * Each worker counts by itself. With POOLD_FAULT_ONCE=PATH, a fault acts only if it can create
 * that file. */
#pragma once

#include <stdbool.h>

#ifdef POOLD_FAULTS
/* True if the step that follows is to fail. */
bool fault_point(const char *name);
/* Says that this process is a worker, whose daemon is at the other end of `socket`. */
void fault_meet_daemon(int socket);
#else
static inline bool fault_point(const char *name)
{
    (void)name;
    return false;
}

static inline void fault_meet_daemon(int socket)
{
    (void)socket;
}
#endif
