/* The `items` of a batch's jobs. Those of a job that succeeded outlast it, and go with the batch.
 */
#pragma once

#include "daemon/store/jobs.h"

void store_items_keep(struct store *store, const struct job *pruned);
/* Visits the batch's jobs with ids from `first` to `last` that have succeeded or are unfinished, in
 * order, until `visit` returns false. `items` is empty for a job that has none. */
void store_items_visit(struct store *store, int64_t batch, int64_t first, int64_t last,
                       bool (*visit)(void *context, int64_t job, const struct buffer *items),
                       void *context);
/* Deletes some of those whose batch is gone. False if there were none. */
bool store_items_expire(struct store *store);
