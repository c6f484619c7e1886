/* Waiting for jobs to end. */
#pragma once

#include "client/link/link.h"
#include "client/view/progress.h"

/* Waits for all the ids in `pages`, or for `any` one. Returns {total, states, first}, or NULL if
 * the link's deadline came first. */
json_t *await_jobs(struct link *link, const json_t *pages, bool any, struct progress *progress);
