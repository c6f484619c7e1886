/* Where jobs run. A back end gives the engine executors, each of which runs one attempt at a time
 * and can outlive the daemon. No function here blocks for long, or raises an event before it
 * returns. The working directory is the state folder. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>
#include <uv.h>

#include "common/account.h"
#include "common/error.h"
#include "common/job_fields.h"
#include "common/outcome.h"
#include "common/pool_fields.h"
#include "common/tree_options.h"

struct executor;
struct board;

/* Where an attempt is, for a back end that hands it on to another scheduler. */
struct placement {
    int64_t id;         /* the job's number there */
    int64_t started_at; /* epoch milliseconds; 0 while it waits there */
    char node[128];
    int64_t ends_at; /* of its allocation, in epoch milliseconds; 0 if none is known */
};

struct executor_events {
    /* More is known of where the attempt is, or the allocation. An adopted one may repeat it. */
    void (*placed)(void *owner, const struct placement *placement);
    /* Its allocation can take jobs for `left` more milliseconds, of `span` in all. Either may be
     * UNBOUNDED. It is raised again if they change. */
    void (*ready)(void *owner, int64_t left, int64_t span);
    /* It can have no allocation, for a cause that is likely to last. Any job that it gets fails. */
    void (*failed)(void *owner, const char *why);
    /* An attempt whose memory is learned uses this much now. */
    void (*measured)(void *owner, int64_t memory);
    /* The attempt ended, and the executor is idle. */
    void (*ended)(void *owner, const struct outcome *outcome);
    /* The attempt ended, and at that time the executor took this job from its board. */
    void (*claimed)(void *owner, const struct outcome *outcome, int64_t job, int64_t at);
    /* Contact is lost, as by its death. The owner calls release(), then recover() if it was
     * running an attempt. Raised again for an adopted executor only when something has changed.
     * `why` is NULL for a death. Otherwise it left of its own accord, and it is empty unless that
     * was a refusal or a fault. */
    void (*gone)(void *owner, const char *why);
};

/* Whose an executor is, and where its events go. */
struct executor_setup {
    uv_loop_t *loop;
    const struct executor_events *events;
    void *owner;
    const char *pool;
    uint32_t slot;
    int64_t serial; /* names the executor and its files on disk; never reused */
};

struct launch {
    int64_t job, attempt;
    const struct job_spec *spec; /* with every default filled in, cwd and base_env too */
    const struct pool_settings *settings;
    const struct account *account;
    const char *socket;
    const char *pool;
    int64_t job_slot;
    const char *input_file; /* the path of its stdin, if that is not in the spec; else empty */
    struct board *board;    /* the pool's, or NULL. It outlasts the executor */
    bool ahead;             /* the start is on that board, and not committed */
    /* For a job with needs: */
    const char *cards;    /* their ids, parted by commas; NULL if another scheduler gives them */
    int64_t memory_limit; /* 0 for none */
    bool limit_is_ceiling;
    const char *scope;              /* the systemd scope for its cgroup, or NULL */
    int64_t stop_time;              /* as in struct claim */
    const struct buffer *variables; /* for a notice, in place of those that say which job it is */
};

/* One try at sending a notice. A lane has one at a time, and the token tells it from others. */
struct delivery {
    int64_t lane, token;
};

enum delivery_state { DELIVERY_UNDER_WAY, DELIVERY_SENT, DELIVERY_FAILED };

/* An attempt that the store says is running. */
struct claim {
    int64_t job, attempt;
    bool same_boot;
    bool other_pids;               /* it began in another pid namespace */
    const char *socket;            /* the daemon's, as jobs are told it */
    int64_t timeout;               /* what is left of it; may be UNBOUNDED, or below 0 */
    int64_t max_output, stop_time; /* the second is the longest that a stop may take */
    bool superseded;               /* its executor has since claimed another job */
    bool forgotten;                /* the store has lost commits, so it may have ended long ago */
};

enum recovery {
    RECOVERY_ALIVE,       /* adopted, even if silent for now: an event will follow */
    RECOVERY_ENDED,       /* the outcome is known, or is ENDING_LOST; nothing of it still runs */
    RECOVERY_NOT_STARTED, /* it never began and now never will */
    RECOVERY_FOREIGN,     /* it runs for the state folder that this one is a copy of */
};

struct backend {
    bool (*init)(uv_loop_t *loop, struct error *error);
    /* Optional. See backends_disown(). */
    void (*disown)(void);
    /* Starts an idle executor. Once this returns, recover() can tell whether it began an attempt.
     * NULL on failure, with nothing left behind. */
    struct executor *(*spawn)(const struct executor_setup *setup, struct error *error);
    /* Only for a pool with slurm.reuse. Asks for the new executor's allocation, and `ready`
     * follows. If run() comes first, it does this too. */
    void (*allocate)(struct executor *executor, const struct pool_settings *settings,
                     const struct account *account);
    /* Called once the start is committed, or on the board. Copies what it needs. */
    void (*run)(struct executor *executor, const struct launch *launch);
    /* Ends the attempt as cancelled, interrupted or (if local) put back. Harmless if it has ended.
     */
    void (*stop)(struct executor *executor, enum ending ending);
    void (*signal)(struct executor *executor, int number);
    /* Optional, both. Pauses or resumes the attempt, and moves its timeout. Harmless if repeated.
     */
    bool (*can_adjust)(const struct executor *executor);
    void (*adjust)(struct executor *executor, struct tree_timing timing);
    /* 0 if it has no local process. */
    pid_t (*pid)(const struct executor *executor);
    /* Optional. The main process of the attempt, or of its hook; 0 if there is none now. */
    pid_t (*job_pid)(const struct executor *executor, int64_t job, int64_t attempt);
    /* Optional. Zeroed while it has no place with the other scheduler. */
    struct placement (*locate)(const struct executor *executor);
    /* May append a sentence on the progress of its attempt, or else of its allocation. Says whether
     * that has begun. */
    bool (*describe)(const struct executor *executor, struct buffer *text);
    /* Optional. The attempt's end is committed, so what it left may go. */
    void (*settle)(struct executor *executor);
    /* Optional. It is idle and all its results are committed, so their output is to be erased. */
    void (*erase)(struct executor *executor);
    /* Optional, and asked after `ended`. True for an executor that differs from a new one of these
     * settings, as by its program, and for one that can run nothing more. The owner replaces it. */
    bool (*is_outdated)(const struct executor *executor, const struct pool_settings *settings);
    /* Lets go and frees it: an idle executor exits, a busy one finishes. No event follows. */
    void (*release)(struct executor *executor);
    /* Sets *executor for RECOVERY_ALIVE and *outcome for RECOVERY_ENDED. */
    enum recovery (*recover)(const struct executor_setup *setup, const struct claim *claim,
                             struct executor **executor, struct outcome *outcome);
    /* Removes the files of a released executor, once all that it did is committed. */
    void (*forget)(int64_t serial);
    /* Optional. Interrupts every executor but those that `keep` wants. */
    void (*stop_others)(bool (*keep)(int64_t serial));
    /* Forgets every executor but those that `keep` wants. */
    void (*forget_others)(bool (*keep)(int64_t serial));

    /* These three are only in the local back end. A new connection to an attempt's terminal (see
     * common/terminal_packet.h), or -1 with errno set. */
    int (*open_terminal)(int64_t job, int64_t attempt);
    /* Starts a notice's command, which can outlive the daemon. */
    bool (*deliver)(struct delivery delivery, const struct launch *launch, struct error *error);
    /* Also for one that an earlier daemon began, or only meant to. Says why if it has failed. */
    enum delivery_state (*check_delivery)(struct delivery delivery, struct error *error);
};

const struct backend *backend_get(enum backend_kind kind);

/* Once, before any other call. */
bool backends_start(uv_loop_t *loop, struct error *error);
/* In a copy of a state folder: drops the files that lead to the original's jobs. */
void backends_disown(void);
