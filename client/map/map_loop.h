/* The main loop of `map`: reads its input, submits its jobs, and prints their output. */
#pragma once

#include "client/bulk/bulk.h"
#include "client/logs/log_mux.h"
#include "client/map/feed.h"
#include "client/view/progress.h"

enum { MAP_CALL_SUBMIT, MAP_CALL_TOTALS, MAP_CALL_UPLOAD, MAP_CALL_PRUNE, MAP_CALL_OUTPUT };

struct map_loop {
    struct feed *feed;
    struct bulk *bulk;
    struct progress *progress;
    size_t width; /* how many of the jobs run at once */
    bool waits;   /* for the jobs, once they are submitted */
    json_t
        *pages; /* the ids of its jobs, at first those that it takes over from an earlier `map` */

    struct call *calls;
    size_t call_count;
    struct log_mux *mux;
    size_t window;    /* the mux's */
    json_int_t count; /* of the ids */
    struct rows tags;
    int64_t totals_at; /* when to ask for the totals that the bar shows */
    json_t *printed;   /* with --pipe, the ids of jobs that have succeeded and are not yet pruned */
    json_int_t printed_bytes;
    bool cut; /* some of their output was missing */
};

/* Returns when the input has run out or a job was refused, and with --output when the jobs have
 * been printed too. */
void map_loop_run(struct map_loop *map);
/* The selector of its jobs: the batch, and their ids if it holds others too. */
json_t *map_loop_selector(const struct map_loop *map);
void map_loop_free(struct map_loop *map);
