/* Reporting on jobs that have ended. `summary` is what await_jobs() gave for `pages`, which are the
 * ids that `selector` matched. */
#pragma once

#include "client/rpc/conn.h"
#include "client/view/progress.h"

/* If the selector is a whole batch, counts its pruned jobs too, and says if it asked for far more
 * memory than it used. */
void summary_add_batch(struct conn *conn, const json_t *selector, json_t *summary);
/* Names the jobs that did not succeed and the command that retries them; a terminal also gets the
 * totals when all did. Returns the exit code. */
int summary_report(struct conn *conn, const json_t *selector, const json_t *pages,
                   const json_t *summary, const struct progress *progress);
/* Appends `poolctl VERB` for the same jobs of the same daemon. False if it is too long to type. */
bool summary_append_command(struct buffer *line, const struct conn *conn, const char *verb,
                            const json_t *selector, const json_t *pages);
/* Takes the place of the `retry` command, for jobs that it cannot run again. */
void summary_set_retry_advice(const char *advice);
