/* The main loop of `map`: reads items, submits a job for each, and prints their output. */
#pragma once

#include "client/bulk/bulk.h"
#include "client/bulk/items.h"
#include "client/bulk/pattern.h"
#include "client/logs/log_mux.h"
#include "client/view/progress.h"

enum {
    MAP_CALL_SUBMIT,
    MAP_CALL_TOTALS,
    MAP_CALL_OUTPUT,
    MAP_CALL_COUNT = MAP_CALL_OUTPUT + LOG_MUX_CALLS
};

struct map_loop {
    struct items *items;
    const struct pattern *pattern;
    struct bulk *bulk;
    struct progress *progress;
    bool print_output;
    bool waits; /* for the jobs, once they are submitted */

    struct call calls[MAP_CALL_COUNT];
    int64_t totals_at; /* when to ask for the totals that the bar shows */
    json_t *pages;     /* the ids of the jobs taken, for the caller to release */
    bool cut;          /* some of their output was missing */
};

/* Returns when the items have run out or one was refused, and with `print_output` when the jobs
 * have been printed too. */
void map_loop_run(struct map_loop *map);
/* The selector of its jobs: the batch, and their ids if it holds others too. */
json_t *map_loop_selector(const struct map_loop *map);
