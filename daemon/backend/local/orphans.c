#include "daemon/backend/local/orphans.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/env.h"
#include "common/process.h"

/* A process with KILL pending runs no more of its code, so we wait only briefly to see it go. */
#define KILL_ROUNDS 10
#define KILL_PAUSE_US 1000

static int list_session(pid_t session, struct process_list *members)
{
    int result = process_list_session(members, session);
    size_t kept = 0;

    for (size_t i = 0; i < members->count; i++)
        if (!members->items[i].dead)
            members->items[kept++] = members->items[i];
    members->count = kept;
    return result;
}

/* These return 1 for yes, 0 for no, or a negative errno. */
static int carries_job(pid_t pid, int64_t job)
{
    AUTO_BUFFER struct buffer env = {0};
    int result = process_read_env(pid, &env);

    if (result < 0)
        return result == -ESRCH ? 0 : result;
    const char *id = env_find(&env, "POOLD_JOB_ID");
    return id && strtoll(id, NULL, 10) == job;
}

/* The leader's pid may have been reused, by a process that began a session and died in turn. */
static int is_jobs_session(pid_t leader, uint64_t leader_ticks, int64_t job)
{
    AUTO_PROCESSES struct process_list members = {0};
    struct process process;
    int result = process_read(leader, &process);

    if (result != -ESRCH)
        return result < 0 ? result : process.start_ticks <= leader_ticks;
    result = list_session(leader, &members);
    for (size_t i = 0; result == 0 && i < members.count; i++)
        result = carries_job(members.items[i].pid, job);
    return result;
}

static int kill_round(pid_t session)
{
    AUTO_PROCESSES struct process_list members = {0};
    AUTO_PROCESSES struct process_list victims = {0};
    int result = list_session(session, &members);

    /* Descending from the topmost members alone finds each process once. */
    for (size_t i = 0; i < members.count; i++)
        if (getsid(members.items[i].parent) != session)
            process_list_add(&victims, &members.items[i]);
    if (result == 0)
        result = process_list_descend(&victims);
    if (result < 0)
        return result;
    process_list_signal(&victims, SIGKILL);
    return members.count > 0;
}

int orphans_kill_session(pid_t leader, uint64_t leader_ticks, int64_t job)
{
    int more = leader > 1 ? is_jobs_session(leader, leader_ticks, job) : 0;

    for (int round = 0; more > 0 && round < KILL_ROUNDS; round++) {
        more = kill_round(leader);
        if (more > 0)
            usleep(KILL_PAUSE_US);
    }
    return more < 0 ? more : 0;
}

int orphans_kill_by_env(int64_t job, int64_t attempt, const char *socket)
{
    for (int round = 0; round < KILL_ROUNDS; round++) {
        AUTO_PROCESSES struct process_list victims = {0};
        int result = process_list_attempt(&victims, job, attempt, socket);

        if (result < 0 || victims.count == 0)
            return result;
        process_list_kill_trees(&victims);
        usleep(KILL_PAUSE_US);
    }
    return 0;
}
