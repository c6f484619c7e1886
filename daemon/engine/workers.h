/* A pool's workers, each with an executor of its back end.
 *
 * An executor is spawned at once, so that it starts up during the commit. All that it is told goes
 * through the outbox, in order, and its dismissal comes last: so no command outlives its worker,
 * and no result is forgotten before it is stored. What it reports waits in a list. */
#pragma once

#include "common/usage.h"
#include "daemon/backend/backend.h"
#include "daemon/engine/pools.h"

struct worker_report {
    struct pool_worker *worker;
    enum report_kind {
        REPORT_PLACED,
        REPORT_READY,
        REPORT_FAILED,
        REPORT_MEASURED,
        REPORT_ENDED,
        REPORT_CLAIMED,
        REPORT_GONE,
        REPORT_LEFT /* of its own accord. Here and for a failure, the outcome's reason says why */
    } kind;
    union {
        struct placement placement;
        struct {
            int64_t ends_at, span;
        } ready;
        int64_t memory;
        struct outcome outcome; /* for a claim, that of the job before */
    };
    int64_t claimed, claimed_at;
};

/* A name for files in the state folder, which no worker has had. */
int64_t workers_draw_serial(void);

/* A worker for the pool to add. NULL if none can be started now; the pool's trouble says why. */
struct pool_worker *workers_spawn(struct hosted_pool *pool);
/* One for a job that an earlier daemon left running. It has no executor until workers_recover(). */
struct pool_worker *workers_restore(const struct job *job);
/* Asks the back end what has become of the job. Sets *outcome for RECOVERY_ENDED. If the job is
 * `superseded`, its executor has gone on to another, and this worker is not to stand for it. */
enum recovery workers_recover(struct pool_worker *core, const struct job *job, bool superseded,
                              struct outcome *outcome);
/* Once the end of its job is stored. False if it cannot run another, and is to be dismissed. */
bool workers_reuse(struct pool_worker *core);
/* Ends and frees, after the commit, a worker that its pool has forgotten. */
void workers_dismiss(struct pool_worker *core);

/* Writes into the job where its attempt runs. */
void workers_assign(const struct pool_worker *core, struct job *job);
/* Each reaches the job's executor after the commit, if it has one. The first takes the job, and if
 * it starts `ahead` sends it at once. */
void workers_run(struct pool_worker *core, struct job *job, bool ahead);
void workers_stop(const struct job *job);
void workers_signal(const struct job *job, int number);
/* With its pause and its timeout. */
void workers_adjust(const struct job *job);
/* Whether that would have any effect; else why not. */
bool workers_check_adjustable(const struct job *job, struct error *error);

bool workers_have_reports(void);
/* False if there are none. */
bool workers_take_report(struct worker_report *report);

int64_t workers_serial(const struct pool_worker *core);
/* Whether its last job is in its record, so that the next may start before that end is committed.
 */
bool workers_may_start_ahead(const struct pool_worker *core);
/* 0 if it has no local process. */
pid_t workers_pid(const struct pool_worker *core);
/* Zeroed unless it has a place with another scheduler. */
struct placement workers_locate(const struct pool_worker *core);
/* Appends what the back end says of the pool's first worker that is starting. */
void workers_describe_start(const struct hosted_pool *pool, struct buffer *text);
/* The main process of a job, or of its hook; 0 if none runs on a local worker. */
pid_t workers_pid_of_job(const struct job *job);
/* See `open_terminal` in backend.h. */
int workers_open_terminal(int64_t job, int64_t attempt);
struct hosted_pool *workers_pool(const struct pool_worker *core);
/* The worker of a running job, or NULL. */
struct pool_worker *workers_of_job(int64_t job);
/* The running job that a process descends from, or 0. */
int64_t workers_job_of_process(pid_t process);
/* Appends what the back end says of a running job, if anything. False if it has yet to begin. */
bool workers_describe(const struct job *job, struct buffer *text);

/* After the commit, has idle executors erase the output that they hold of past jobs. */
void workers_erase_results(void);
/* Kills what may be running of an attempt whose worker is unknown. */
void workers_kill_attempt(const struct job *job);
/* Interrupts the executors of an earlier daemon that have not been adopted. */
void workers_stop_strays(void);
/* After the commit, removes the files of executors that are no longer ours. */
void workers_remove_strays(void);
/* Lets every executor go. Busy ones finish their jobs. */
void workers_unload(void);

/* So that a large job does not hold up the other clients. */
#define WORKERS_USAGE_PROCESSES 1000
/* The quick count of what a job uses now, over no more processes than that. False, and zeros,
 * unless it runs on a local worker. */
bool workers_usage_of_job(int64_t job, struct usage *usage);
