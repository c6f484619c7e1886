/* Every change of a job's state. Each function stores the job that it is given. One that may queue
 * the job may also start it, which leaves the caller's copy out of date. */
#pragma once

#include "daemon/core/queue.h"
#include "daemon/engine/engine.h"

static inline struct ticket job_ticket(const struct job *job)
{
    return (struct ticket){job->id, (int32_t)job->spec.priority};
}

/* Counts a job in or out, in its present state. */
void jobs_count(struct engine *engine, const struct job *job, int64_t change);
int64_t jobs_unfinished_of(struct engine *engine, int64_t uid);

/* Stores a new job. Queueing one that is ready is up to the caller. */
void jobs_add(struct engine *engine, struct job *job);
void jobs_move(struct engine *engine, struct job *job, enum job_state to);
/* Begins the next attempt in memory; the caller says where it runs, then moves it. */
void jobs_begin_attempt(const struct engine *engine, struct job *job);
/* Ends a job that is not running and is in no queue. */
void jobs_finish(struct engine *engine, struct job *job, enum job_state state, const char *reason);
/* Whether no hold, time or dependency keeps it back. */
bool jobs_is_ready(const struct job *job);
/* Whether a hold, a time, a dependency or its batch's limit keeps it from the queue. */
bool jobs_must_wait(struct engine *engine, const struct job *job);
/* Puts a waiting job where its time or its batch will find it. */
void jobs_file(struct engine *engine, const struct job *job);
/* Takes a job that has yet to start out of its queue, or out of where it is filed. */
void jobs_withdraw(struct engine *engine, const struct job *job);
/* Decides anew whether a job that is in no queue waits, is skipped or is queued. */
void jobs_review(struct engine *engine, struct job *job);
/* Makes a finished job unfinished again. */
void jobs_revive(struct engine *engine, struct job *job);

/* Records how the running attempt ended, and has the job retried if it asked for that. */
void jobs_end_attempt(struct engine *engine, struct job *job, const struct outcome *outcome);
/* Ends, as lost, an attempt that belongs to the original of this state folder. It may still be
 * running, so it is not tried again. */
void jobs_disown(struct engine *engine, struct job *job);
/* Takes back an attempt that never began. The job regains its place, but is not started. */
void jobs_undo_attempt(struct engine *engine, struct job *job);

/* Each returns whether the job was in a state for it. */
bool jobs_cancel(struct engine *engine, struct job *job, const char *reason);
bool jobs_stop(struct engine *engine, struct job *job, enum ending ending, const char *reason);
bool jobs_signal(struct engine *engine, const struct job *job, int number);
