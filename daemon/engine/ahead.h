/* Starting short jobs ahead of their commit.
 *
 * Each commit stores a pool's *window*: its next few jobs, which may start with no commit of their
 * own. Such a start is noted on the pool's board, and its result in the worker's record, until a
 * later commit has both. So a crash of any process loses nothing. Power loss takes those files too,
 * and makes the window's jobs `lost`.
 *
 * While the engine sleeps, the jobs that are certain to come next are on offer, and a worker takes
 * one without asking. Offers are withdrawn before the engine decides or changes anything. */
#pragma once

#include "daemon/engine/pools.h"

/* To be called as the dispatcher starts a job. If it may start at once, this claims it for the
 * worker at that time, and returns true. */
bool ahead_start(struct hosted_pool *pool, const struct pool_action *start, int64_t at,
                 int64_t job_slot);
/* Takes the job out of the window: a worker has claimed it, or it has changed since the commit that
 * let it start ahead. */
void ahead_forget(const struct hosted_pool *pool, int64_t job);
void ahead_note_end(const struct hosted_pool *pool, const struct job *job, int64_t finished_at);

/* Has workers' claims reported. The second also withdraws all offers. */
void ahead_collect(void);
void ahead_withdraw(void);

/* At the end of a turn: asks for a commit if a window runs low, and drops those without workers. */
void ahead_review(void);
/* Before each commit, with nothing on offer. */
void ahead_store_windows(void);
/* Offers what can be offered, besides what is, and sets the timer. */
void ahead_offer(void);
/* After the workers. */
void ahead_unload(void);
