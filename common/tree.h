/* Runs one command and everything that it starts, to the end.
 *
 * The caller becomes a subreaper, and must have one thread. Children that it already has are left
 * alone, but one that it starts during the run counts as part of the tree. SIGCHLD is blocked from
 * the first run on. */
#pragma once

#include "common/tree_options.h"

/* Returns once nothing of the tree is left. Fills in the whole of *outcome. If that says
 * `left_running`, the caller should soon exit: those processes' orphans would join its next tree.
 */
void tree_run(const struct tree_command *command, const struct tree_host *host,
              struct outcome *outcome);

/* These are for `ready` and `tick`. A stop sends TERM, then KILL after kill_grace. The first ending
 * stands, and a command that had already ended keeps ENDING_NATURAL. */
void tree_stop(struct tree *tree, enum ending ending);
/* The same, with no TERM and no grace. */
void tree_kill(struct tree *tree, enum ending ending);
void tree_signal(struct tree *tree, int number);
/* Adds to its stdout. */
void tree_feed(struct tree *tree, const char *data, size_t length);
