/* The engine feeds the core, commits, and only then acts. daemon/turn.c has the order of a turn.
 *
 * If a commit fails, memory is ahead of the disk. The engine then drops all of it, lets go of its
 * executors, reloads, and has a `failure` until a write works again. Then it recovers as at
 * start-up. */
#pragma once

#include "daemon/engine/context.h"

/* Takes the config. The working directory is the state folder, which the caller has locked. */
bool engine_open(uv_loop_t *loop, const struct paths *paths, struct config *config, bool pause,
                 struct error *error);
/* Recovers what the last daemon left, and lets the pools start jobs. */
void engine_start(void);
/* Closes every handle of the loop, which it runs once more for that. */
void engine_close(void);
/* Ends a pause. */
void engine_resume(void);
/* False if the file has errors; then nothing has changed. The report is also logged. */
bool engine_reload(struct config_report *report);

/* Applies what workers have reported and starts what can start, so that a request sees no pool
 * halfway through a change. */
void engine_catch_up(void);
/* The same, with a slice for the tasks even if no job has ended. False if this turn is to change
 * nothing, since a checkpoint is under way. */
bool engine_begin_turn(void);
/* Returns whether the turn is the last. See stop_is_due() for `may_exit`. */
bool engine_end_turn(bool (*may_exit)(void));
/* Commits, and lets the outbox go. If that fails, engine_fail() is due. */
bool engine_commit(bool last, struct error *error);
/* Whether another turn is needed at once. */
bool engine_is_busy(void);

/* Has the next commit check first that the store's files are still in their folder. */
void engine_doubt_store(void);
/* During a failure, tries a write from time to time. If it works, engine_recover() is due. */
bool engine_probe(void);
/* Both drop memory, so the caller first gives up its watches, loans and pointers to pools. */
void engine_fail(const struct error *cause);
void engine_recover(void);
