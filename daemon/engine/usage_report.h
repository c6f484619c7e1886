/* Adds up what jobs have used, pruned or not. */
#pragma once

#include <jansson.h>

#include "daemon/engine/task.h"
#include "daemon/store/usage.h"

enum usage_grouping { USAGE_BY_USER, USAGE_BY_POOL, USAGE_BY_NAME };

struct usage_group {
    char *key; /* a uid, a pool or a name; "" for no name, and for those past the limit */
    int64_t tallies[TALLY_COUNT];
};

struct usage_report {
    /* The caller sets these two, and the task's `done`. */
    struct selector selector;
    enum usage_grouping by;
    struct task task;

    struct usage_group *groups;
    size_t count;

    LIST_ENTRY(usage_report) link;
    json_t *indexes;
    int64_t next_row; /* 0 once it has gone on to the jobs */
    struct id_range jobs_left;
};

/* It may be done before this returns. */
void usage_report_start(struct usage_report *report);
void usage_report_free(struct usage_report *report);

/* Keeps the figures of a job that is about to be pruned. */
void usage_keep(int64_t job);
