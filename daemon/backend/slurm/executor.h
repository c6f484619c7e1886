/* A Slurm executor holds at most one job in the cluster, its allocation. That is made for one
 * attempt or, under `reuse`, for many. It goes through these steps, one script or visit at a time:
 *
 *   1. The intent is written, and the allocation's folder is made in the spool (submit.c).
 *   2. The intent says `may_run`, and is flushed. Only then does sbatch run.
 *   3. Visits to the folder take orders there, and bring the report and the output back
 *      (monitor.c). Under `reuse` they also hand over each attempt, and between two they watch the
 *      allocation (reuse.c). squeue is asked only what the spool cannot tell (presence.c).
 *   4. An attempt that is to be given up is fenced first: the visit takes its claim, unless the
 *      worker has it. So it either began, once, or now never will. */
#pragma once

#include "daemon/backend/backend.h"
#include "daemon/backend/slurm/output.h"
#include "daemon/backend/slurm/report.h"
#include "daemon/backend/slurm/script.h"
#include "daemon/backend/slurm/squeue.h"
#include "daemon/backend/slurm/visitor.h"

struct allocation {
    void (*step)(struct executor *executor); /* what the timer does next; NULL if there is none */
    struct script *script;                   /* the one that runs now */
    struct visitor visitor;
    bool last_visit; /* the running one began once it was over */
    struct intent intent;
    struct buffer sbatch; /* its arguments */
    enum refusal refusal;
    char last_error[400];

    struct squeue_watcher watcher;
    struct listing listing;
    bool over;                          /* Slurm is done with it */
    bool held;                          /* though it keeps it in its queue */
    bool doomed, cancel_due, cancelled; /* we want scancel; now; it has worked */
    bool began, done;                   /* by the spool */
    int64_t omissions;                  /* answers in a row that were silent on it */
    int64_t touched_at;                 /* the worker's last sign of life */
    uint64_t heard_at;                  /* when we saw that, or the first omission */
    uint64_t visited_at;                /* when we last looked for one */

    /* Under `reuse`: */
    struct report report;
    bool ready;            /* the owner has been told so */
    bool is_adopted;       /* so we have not seen its whole span */
    bool spent;            /* it is to get no other attempt */
    bool unsettled;        /* the end of its last attempt is yet to be committed */
    int64_t ends_at, span; /* as the owner was told */
    uint64_t began_at;     /* when we saw its worker begin */
    struct spool_name settled;
    uint64_t shown_at;      /* when we last touched `next` */
    struct outcome failure; /* if it has a reason, there is no allocation, and a job ends so */
};

/* Its number and its limits are in the intent's header. */
struct slurm_attempt {
    struct spool_name name; /* of its folder; empty while there is none */
    struct buffer request, upload;
    int64_t timeout;
    bool is_foreign;  /* it runs as another user than its allocation */
    bool handed;      /* it may be in the spool */
    bool fence;       /* it is not to begin, unless it has */
    bool in_doubt;    /* its folder may have been removed after it ran */
    bool asked_after; /* squeue was asked, since it was slow to begin */
    bool final;       /* the report and the sizes will not change */
    uint64_t handed_at, stopped_at;
    uint64_t patience; /* how long after the first its worker may take to begin it */
    struct report report;
    struct output_copy copy;
    struct chunk chunk;    /* that the running visit fetches */
    struct buffer control; /* `stop` and `signal` lines that have yet to reach the worker */
    size_t control_sent;
    enum ending stop;
    struct placement announced;
};

struct executor {
    struct executor_setup setup;
    uv_timer_t timer;
    uint64_t pause;
    struct allocation allocation;
    struct slurm_attempt attempt;
};

static inline bool executor_reuses(const struct executor *executor)
{
    return executor->allocation.intent.header.reuse != 0;
}

static inline bool executor_is_busy(const struct executor *executor)
{
    return *executor->attempt.name.text != '\0';
}

static inline uint64_t executor_now(const struct executor *executor)
{
    return uv_now(executor->setup.loop);
}

/* These take the next step from a timer, so that no event is raised before they return. */
void executor_wake(struct executor *executor);
void executor_sleep(struct executor *executor, uint64_t milliseconds);
/* For longer each time, until the next wake. */
void executor_back_off(struct executor *executor);
/* If no process can be started, these take the step again later. The callback's owner is the
 * executor. */
void executor_run_script(struct executor *executor, struct script_options options);
void executor_visit(struct executor *executor, struct visit *visit, const char *upload);
void executor_note_error(struct executor *executor, const char *format, ...) PRINTF_LIKE(2);
struct placement executor_placement(const struct executor *executor);

/* Drops the attempt and the allocation, with no event. */
void executor_reset(struct executor *executor);
void executor_end(struct executor *executor, struct outcome outcome);
/* There will be no allocation, so the attempt ends like this; or the next one, if there is none. */
void executor_refuse(struct executor *executor, struct outcome outcome);
/* An outcome with "WHAT: LAST_ERROR" as its reason. */
struct outcome executor_failure(const struct executor *executor, enum ending ending,
                                const char *what);
/* Gives up the allocation, because of the last error. An attempt, which must never have begun, goes
 * back to the queue. One that was cancelled just ends, if the allocation can be reused. */
void executor_leave(struct executor *executor);
