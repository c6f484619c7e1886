/* Long work, done a few milliseconds a turn so that no client waits on it. */
#pragma once

#include <sys/queue.h>

#include "daemon/store/scan.h"

struct engine;

struct task {
    TAILQ_ENTRY(task) link;
    /* Does a small piece. True while there is more. */
    bool (*step)(struct engine *engine, struct task *task);
    /* Optional. `failure` is NULL if it ran to its end. It may free the task. */
    void (*done)(struct engine *engine, struct task *task, const struct error *failure);
    bool active;
    bool writes;     /* a step has changed the store, so it waits while changes are deferred */
    bool bars_start; /* only in a sweep: see sweep_bars() */
};

struct tasks {
    TAILQ_HEAD(, task) queue;
};

void tasks_init(struct tasks *tasks);
/* Does nothing to a task that is active. */
void task_start(struct engine *engine, struct task *task);
/* Gives it a slice at once, so that short work is done before the next request is read. */
void task_start_now(struct engine *engine, struct task *task);
/* Takes it off without calling `done`. */
void task_withdraw(struct engine *engine, struct task *task);
void tasks_run(struct engine *engine);
bool tasks_pending(const struct engine *engine);
/* Whether one of those is not waiting for the end of engine_defers_changes(). */
bool tasks_runnable(const struct engine *engine);
void tasks_abort(struct engine *engine, const struct error *cause);

/* A task that visits the jobs that match a selector and exist when it is set up. */
struct sweep {
    struct task task;
    struct selector selector;
    struct scan scan;
    /* Returns false to end the sweep. Earlier visits may have changed the job's state. */
    bool (*visit)(struct engine *engine, struct sweep *sweep, const struct match *match);
};

/* Sets the scan and the task's step; the caller sets the rest, and starts the task. */
void sweep_init(const struct engine *engine, struct sweep *sweep);
/* Whether a sweep that cancels or holds jobs has yet to reach this one. It is then not started. */
bool sweep_bars(const struct engine *engine, int64_t job);
/* The task's step. */
bool sweep_step(struct engine *engine, struct task *task);
