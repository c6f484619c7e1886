/* Jobs that their submitter runs. The engine only watches that the process lives.
 *
 * If it dies, a process that it left ends the job, with the job's kill_grace. So that no next
 * attempt begins meanwhile, the job's own processes are watched then, and killed after that time.
 */
#pragma once

#include "daemon/engine/engine.h"

/* Begins to watch the job's caller_pid, and sets its caller_ticks. False if that cannot be done. */
bool callers_begin(struct engine *engine, struct job *job);
/* Goes on watching the caller of a job that an earlier daemon left running, or marks it lost. */
void callers_recover(struct engine *engine, struct job *job);
void callers_report(struct engine *engine, struct job *job, const struct outcome *outcome);
void callers_release(struct engine *engine);

/* Keeps a signal for the caller, and tells the job's watches. */
void callers_signal(struct engine *engine, const struct job *job, int number);
/* A signal that was kept, or 0. */
int callers_take_signal(struct engine *engine, int64_t job);
/* Visits each job that a caller runs. */
void callers_each(struct engine *engine, void (*visit)(struct engine *engine, int64_t job));
