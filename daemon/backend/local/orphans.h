/* Kills the processes of a job whose worker died. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

/* Kills the session that `leader` began, no later than `leader_ticks`, and the descendants of its
 * members. A process that left the session and lost its parent cannot be found. Returns 0, or a
 * negative errno if /proc could not be read. */
int orphans_kill_session(pid_t leader, uint64_t leader_ticks, int64_t job);
/* For when no record names the leader: kills the processes whose environment names the attempt,
 * and their descendants. */
int orphans_kill_by_env(int64_t job, int64_t attempt, const char *socket);
