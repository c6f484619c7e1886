/* Long work, done a few milliseconds a turn so that no client waits on it. */
#pragma once

#include <sys/queue.h>

#include "daemon/store/scan.h"

struct task {
    TAILQ_ENTRY(task) link;
    /* Does a piece, and is true while there is more. A piece is one thing that may be heavy, such
     * as loading a job, or as many as fit before task_deadline(). */
    bool (*step)(struct task *task);
    /* Optional. `failure` is NULL if it ran to its end. It may free the task. */
    void (*done)(struct task *task, const struct error *failure);
    int64_t serial; /* differs for each start */
    bool active;
    bool only_reads;   /* neither `step` nor `done` writes, so it runs while changes are deferred */
    bool stops_starts; /* only in a sweep: see sweeps_will_stop() */
};

/* Does nothing to a task that is active. */
void task_start(struct task *task);
/* Gives it a slice at once, so that short work is done before the next request is read. */
void task_start_now(struct task *task);
/* Takes it off without calling `done`. */
void task_withdraw(struct task *task);
/* The serial of the task whose step is running, or 0. */
int64_t task_current(void);
bool task_is_active(int64_t serial);
/* The uv_hrtime() at which this step's slice ends. Outside a step, that of a slice from now on. */
uint64_t task_deadline(void);

void tasks_run(void);
bool tasks_pending(void);
/* Whether one of those is not waiting for the end of engine_defers_changes(). */
bool tasks_runnable(void);
void tasks_abort(const struct error *cause);

/* A task that visits the jobs that match a selector and exist when it is set up. */
struct sweep {
    struct task task;
    struct selector selector;
    struct scan scan;
    /* Returns false to end the sweep. Earlier visits may have changed the job's state. */
    bool (*visit)(struct sweep *sweep, const struct match *match);
};

/* Sets the scan and the task's step; the caller sets the rest, and starts the task. */
void sweep_init(struct sweep *sweep);
/* Withdraws the task, and frees the selector. */
void sweep_free(struct sweep *sweep);
/* Puts this job, and those that follow it, back among those that are yet to be visited. */
void sweep_return_to(struct sweep *sweep, int64_t job);
/* The task's step. */
bool sweep_step(struct task *task);
/* Whether a sweep that cancels or holds jobs has yet to reach this one. It must not start then. */
bool sweeps_will_stop(int64_t job);
