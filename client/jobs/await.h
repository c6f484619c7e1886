/* Waiting for jobs to end. */
#pragma once

#include "client/rpc/conn.h"
#include "client/view/progress.h"

/* Waits for all the ids in `pages`, or for `any` one. Returns {total, states, first}, or NULL if
 * conn->deadline came first.
 *
 * Where they apply, it also has `remarked`, as job.await does; `pruned`, how many of the total the
 * daemon no longer had; and `unknown`, how many of those have no known state. */
json_t *await_jobs(struct conn *conn, const json_t *pages, bool any, struct progress *progress);
