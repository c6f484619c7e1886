/* Ties each of a pool's workers to an executor of its back end. */
#pragma once

#include "daemon/engine/pools.h"

extern const struct pool_actions worker_actions;

/* 0 if it has no local process. */
pid_t workers_pid(const struct pool_worker *worker);

/* Appends what the back end says of a running job, if anything. False if it has yet to begin. */
bool workers_describe(const struct engine *engine, const struct job *job, struct buffer *text);

/* Each reaches the job's executor after the commit. They do nothing for a job that has none. */
void workers_stop(struct engine *engine, const struct job *job);
void workers_signal(struct engine *engine, const struct job *job, int number);

/* Settles a job that an earlier daemon left running: adopts its executor, or ends or requeues it.
 */
void workers_recover(struct engine *engine, struct job *job);
/* After the commit, removes the traces of executors that are no longer ours. */
void workers_sweep(struct engine *engine);
/* Lets every executor go. Busy ones finish their jobs. */
void workers_release(struct engine *engine);
