#include "daemon/backend/local/recovery.h"

#include <sys/file.h>

#include "common/fault.h"
#include "common/log_files.h"
#include "common/outcome_reason.h"
#include "common/process.h"
#include "daemon/backend/local/orphans.h"
#include "daemon/backend/local/worker_files.h"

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
    int result = may_have_orphans(claim)
                     ? orphans_kill_by_env(claim->job, claim->attempt, claim->socket)
                     : 0;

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

    if (has_attempt && may_have_orphans(claim) && record->leader) {
        int result = orphans_kill_session(record->leader, record->leader_ticks, claim->job);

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

    int result = worker_files_read_record(fd, &record);
    if (alive) {
        finding->worker = result == 0 ? record.worker : 0;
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
}
