#include "daemon/backend/local_evidence.h"

#include <sys/file.h>

#include "common/fault.h"
#include "common/log_files.h"
#include "common/outcome_reason.h"
#include "common/process.h"
#include "daemon/backend/local_survivors.h"
#include "daemon/backend/local_traces.h"
#include "daemon/worker/record.h"

static void find_lost(const struct claim *claim, const char *reason, struct finding *finding)
{
    finding->evidence = EVIDENCE_ENDED;
    finding->outcome = (struct outcome){.ending = ENDING_LOST, .exit_code = -1};
    outcome_add_reason(&finding->outcome, "%s",
                       !claim->same_boot   ? "the machine restarted while it was running"
                       : claim->other_pids ? "its container was stopped while it was running"
                                           : reason);
    for (enum stream stream = 0; stream < STREAM_COUNT; stream++)
        finding->outcome.streams[stream].kept =
            log_file_size((struct log_name){claim->job, claim->attempt, stream});
}

static bool may_have_survivors(const struct claim *claim)
{
    return claim->same_boot && !claim->other_pids;
}

static int judge_unrecorded(const struct claim *claim, const char *reason, struct finding *finding)
{
    int result = may_have_survivors(claim)
                     ? survivors_kill_marked(claim->job, claim->attempt, claim->socket)
                     : 0;

    if (result == 0)
        find_lost(claim, reason, finding);
    return result;
}

/* A copy of a record is not locked, although its worker lives. */
static bool is_copy(const struct record *record, int64_t serial)
{
    const uint64_t started = record->leader ? process_start_ticks(record->worker) : 0;

    return started && started <= record->leader_ticks &&
           traces_are_elsewhere(record->worker, serial);
}

static int judge_dead(const struct record *record, const struct claim *claim,
                      struct finding *finding)
{
    bool has_attempt = record->stage != RECORD_EMPTY && record->job == claim->job &&
                       record->attempt == claim->attempt;

    if (has_attempt && may_have_survivors(claim) && record->leader) {
        int result = survivors_kill(record->leader, record->leader_ticks, record->job);

        if (result < 0)
            return result;
    }
    if (has_attempt && record->stage == RECORD_ENDED) {
        finding->evidence = EVIDENCE_ENDED;
        finding->outcome = record->outcome;
        if (record->leader)
            outcome_add_reason(&finding->outcome, "its worker died during the after hook");
    } else if (!has_attempt && claim->same_boot) {
        /* Only within one boot: power loss can undo the unflushed STARTED. */
        finding->evidence = EVIDENCE_NOT_STARTED;
    } else {
        find_lost(claim, "its worker died while it was running", finding);
    }
    return 0;
}

/* The lock is tested before the record is read: only then is a dead worker's record final. */
static int examine(int64_t serial, const struct claim *claim, struct finding *finding)
{
    struct record record;
    AUTO_CLOSE int fd = traces_open_record(serial);

    if (fd < 0 && errno == ENOENT && claim->same_boot)
        fd = traces_open_deleted_record(serial);
    if (fd < 0)
        return errno == ENOENT ? judge_unrecorded(claim, "its worker's record is missing", finding)
                               : -errno;
    bool alive = flock(fd, LOCK_SH | LOCK_NB) < 0;
    if (alive && errno != EWOULDBLOCK)
        return -errno;

    int result = record_read(fd, &record);
    if (alive) {
        finding->worker = result == 0 ? record.worker : 0;
        return 0;
    }
    if (result == -EBADMSG)
        return judge_unrecorded(claim, "its worker's record is damaged", finding);
    if (result == 0 && may_have_survivors(claim) && is_copy(&record, serial)) {
        finding->evidence = EVIDENCE_FOREIGN;
        return 0;
    }
    return result < 0 ? result : judge_dead(&record, claim, finding);
}

void evidence_gather(int64_t serial, const struct claim *claim, struct finding *finding)
{
    *finding = (struct finding){.evidence = EVIDENCE_ALIVE};
    finding->obstacle = fault_point("backend-evidence") ? EMFILE : -examine(serial, claim, finding);
}
