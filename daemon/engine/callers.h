/* Jobs that their submitter runs. The engine only watches that the process lives.
 *
 * If it dies, a process that it left ends the job, with the job's kill_grace. So that no next
 * attempt begins meanwhile, the job's own processes are watched then, and killed after that time.
 */
#pragma once

#include "daemon/store/jobs.h"

/* Begins to watch the job's caller_pid, and sets its caller_ticks. False if that cannot be done. */
bool callers_begin(struct job *job);
/* Goes on watching the caller of a job that an earlier daemon left running. */
void callers_recover(struct job *job);
/* Harmless if the job has no caller. */
void callers_forget(int64_t job);
void callers_unload(void);
/* Returns and forgets a job whose caller is gone without a report; 0 if there is none. */
int64_t callers_take_lost(void);
/* The job with the next higher id that a caller runs; 0 if there is none. */
int64_t callers_job_after(int64_t job);

/* Keeps a signal for the caller to fetch. */
void callers_signal(int64_t job, int number);
/* A signal that was kept, or 0. */
int callers_take_signal(int64_t job);
