/* A Slurm executor holds at most one job in the cluster. An attempt goes through these steps, and
 * runs one script at a time. submit.c has the first two, and monitor.c the others.
 *
 *   1. The intent is written, and the attempt's folder is made in the spool.
 *   2. The intent says `may_run`, and is flushed. Only then does sbatch run.
 *   3. squeue finds the job by its id, or by its comment if sbatch's answer never came. Each poll
 *      of the folder takes stops and signals there, and brings the report and output back.
 *   4. Once Slurm is done with the job, a last poll fences the folder: it takes the claim, unless
 *      the wrapper has it. So the attempt either began, once, or now never will. */
#pragma once

#include "daemon/backend/slurm/batch_job.h"
#include "daemon/backend/slurm/output.h"
#include "daemon/backend/slurm/script.h"
#include "daemon/backend/slurm/squeue.h"

struct slurm_attempt {
    void (*step)(struct executor *executor); /* what the timer does next; NULL while idle */
    struct script *script;                   /* the one that runs now */
    struct intent intent;
    struct batch_job job;
    struct squeue_watcher watcher;
    struct listing listing;
    struct report report;
    struct output_copy copy;
    struct chunk chunk;    /* that the running poll fetches */
    struct buffer control; /* `stop` and `signal` lines that have yet to reach the wrapper */
    size_t control_sent;
    enum ending stop;
    uint64_t stopped_at, pause;
    bool over;      /* Slurm is done with it */
    bool last_poll; /* the running poll began after that */
    bool final;     /* and such a poll has succeeded */
    bool refused, cancel_due;
    struct placement announced;
    char last_error[400];
};

struct executor {
    struct executor_setup setup;
    char *pool;
    uv_timer_t timer;
    struct slurm_attempt attempt;
};

/* Both take the next step from a timer, so that no event is raised before they return. */
void executor_wake(struct executor *executor);
void executor_sleep(struct executor *executor, uint64_t milliseconds);
/* The callback's owner is the executor. If no process can be started, the step is taken again. */
void executor_run_script(struct executor *executor, struct script_options options);
/* Drops the attempt, with no event. */
void executor_reset(struct executor *executor);
void executor_end(struct executor *executor, struct outcome outcome);
/* Ends the attempt with "WHAT: LAST_ERROR" as its reason. */
void executor_fail(struct executor *executor, enum ending ending, const char *what);
/* Gives a job that never began back to the queue. */
void executor_requeue(struct executor *executor);
