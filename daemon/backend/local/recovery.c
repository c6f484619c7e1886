#include "daemon/backend/local/recovery.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/file.h>

#include "common/cgroup.h"
#include "common/env.h"
#include "common/fault.h"
#include "common/log_files.h"
#include "common/outcome_reason.h"
#include "common/process.h"
#include "daemon/backend/local/worker_files.h"

/* A process with KILL pending runs no more of its code, so we wait only briefly to see it go. */
#define KILL_ROUNDS 10
#define KILL_PAUSE_US 1000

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
    result = process_list_session(&members, leader);
    for (size_t i = 0; result == 0 && i < members.count; i++)
        result = members.items[i].dead ? 0 : carries_job(members.items[i].pid, job);
    return result;
}

static int kill_round(pid_t session)
{
    AUTO_PROCESSES struct process_list members = {0};
    AUTO_PROCESSES struct process_list victims = {0};
    int result = process_list_session(&members, session);
    bool any_alive = false;

    /* Descending from the topmost members alone finds each process once. */
    for (size_t i = 0; i < members.count; i++) {
        any_alive |= !members.items[i].dead;
        if (!members.items[i].dead && getsid(members.items[i].parent) != session)
            process_list_add(&victims, &members.items[i]);
    }
    if (result == 0)
        result = process_list_descend(&victims);
    if (result < 0)
        return result;
    process_list_signal(&victims, SIGKILL);
    return any_alive;
}

/* Kills the session that `leader` began, and the descendants of its members. A process that left
 * the session and lost its parent cannot be found. A negative errno if /proc could not be read. */
static int kill_session(pid_t leader, uint64_t leader_ticks, int64_t job)
{
    int more = leader > 1 ? is_jobs_session(leader, leader_ticks, job) : 0;

    for (int round = 0; more > 0 && round < KILL_ROUNDS; round++) {
        more = kill_round(leader);
        if (more > 0)
            usleep(KILL_PAUSE_US);
    }
    return more < 0 ? more : 0;
}

/* For when no record names the leader: goes by the attempt's variables in their environment. */
static int kill_by_env(const struct claim *claim)
{
    for (int round = 0; round < KILL_ROUNDS; round++) {
        AUTO_PROCESSES struct process_list victims = {0};
        int result = process_list_attempt(&victims, claim->job, claim->attempt, claim->socket);

        if (result < 0 || victims.count == 0)
            return result;
        process_list_kill_trees(&victims);
        usleep(KILL_PAUSE_US);
    }
    return 0;
}

static void set_lost(const struct claim *claim, const char *reason, struct finding *finding)
{
    finding->recovery = RECOVERY_ENDED;
    finding->outcome = (struct outcome){.ending = ENDING_LOST, .exit_code = -1};
    outcome_add_reason(&finding->outcome, "%s",
                       !claim->same_boot   ? "the machine restarted while it was running"
                       : claim->other_pids ? "its container was stopped while it was running"
                                           : reason);
    for (enum stream stream = 0; stream < STREAM_COUNT; stream++)
        finding->outcome.streams[stream].kept =
            log_file_size((struct log_name){claim->job, claim->attempt, stream});
}

static bool may_have_orphans(const struct claim *claim)
{
    return claim->same_boot && !claim->other_pids;
}

static int judge_unrecorded(const struct claim *claim, const char *reason, struct finding *finding)
{
    int result = may_have_orphans(claim) ? kill_by_env(claim) : 0;

    if (result == 0)
        set_lost(claim, reason, finding);
    return result;
}

/* In a copy of a state folder the record is not locked, although its worker lives. */
static bool is_copy(const struct record *record, int64_t serial)
{
    const uint64_t started = record->leader ? process_start_ticks(record->worker) : 0;

    return started && started <= record->leader_ticks &&
           worker_files_are_elsewhere(record->worker, serial);
}

static int judge_dead(const struct record *record, const struct claim *claim,
                      struct finding *finding)
{
    bool has_attempt = record_is_about(record, claim->job, claim->attempt);

    if (has_attempt && may_have_orphans(claim) && *record->group)
        cgroup_remove(record->group);
    if (has_attempt && may_have_orphans(claim) && record->leader) {
        int result = kill_session(record->leader, record->leader_ticks, claim->job);

        if (result < 0)
            return result;
    }
    if (has_attempt && record->stage == RECORD_ENDED) {
        finding->recovery = RECOVERY_ENDED;
        finding->outcome = record->outcome;
        if (record->leader)
            outcome_add_reason(&finding->outcome, "its worker died during the after hook");
    } else if (!has_attempt && claim->same_boot) {
        /* Only within one boot: power loss can undo the unflushed STARTED. */
        finding->recovery = RECOVERY_NOT_STARTED;
    } else {
        set_lost(claim, "its worker died while it was running", finding);
    }
    return 0;
}

/* For an attempt that is over, whatever its worker does now. `record` is NULL if it is unreadable.
 */
static int judge_past(const struct record *record, const struct claim *claim,
                      struct finding *finding)
{
    const bool has_attempt = record && record_is_about(record, claim->job, claim->attempt);

    if (has_attempt && record->stage == RECORD_ENDED)
        *finding = (struct finding){RECOVERY_ENDED, .outcome = record->outcome};
    else
        set_lost(claim, "its result is missing from its worker's record", finding);
    return 0;
}

/* The lock is tested before the record is read: only then is a dead worker's record final. */
static int examine(int64_t serial, const struct claim *claim, struct finding *finding)
{
    struct record record;
    AUTO_CLOSE int fd = worker_files_open_record(serial);

    if (fd < 0 && errno == ENOENT && claim->same_boot)
        fd = worker_files_open_deleted_record(serial);
    if (fd < 0)
        return errno == ENOENT ? judge_unrecorded(claim, "its worker's record is missing", finding)
                               : -errno;
    bool alive = flock(fd, LOCK_SH | LOCK_NB) < 0;
    if (alive && errno != EWOULDBLOCK)
        return -errno;

    int result = worker_files_find_record(fd, claim->job, claim->attempt, &record);
    const bool runs = result == 0 && record_is_about(&record, claim->job, claim->attempt) &&
                      record.stage == RECORD_STARTED;
    if (claim->superseded || (claim->forgotten && !runs))
        return judge_past(result == 0 ? &record : NULL, claim, finding);
    if (alive) {
        finding->worker = result == 0 ? record.worker : 0;
        finding->adjustable = result == 0 && record.adjustable;
        return 0;
    }
    if (result == -EBADMSG)
        return judge_unrecorded(claim, "its worker's record is damaged", finding);
    if (result == 0 && may_have_orphans(claim) && is_copy(&record, serial)) {
        finding->recovery = RECOVERY_FOREIGN;
        return 0;
    }
    return result < 0 ? result : judge_dead(&record, claim, finding);
}

void recovery_inspect_worker(int64_t serial, const struct claim *claim, struct finding *finding)
{
    *finding = (struct finding){.recovery = RECOVERY_ALIVE};
    finding->obstacle = fault_point("backend-inspect") ? EMFILE : -examine(serial, claim, finding);
    if (finding->obstacle && claim->superseded)
        judge_past(NULL, claim, finding);
}
