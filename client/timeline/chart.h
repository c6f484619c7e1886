/* Attempts, laid out in lanes over time. text.c and svg.c draw them. */
#pragma once

#include <stdio.h>

#include "client/rpc/rpc.h"
#include "common/units.h"

enum result { RESULT_SUCCEEDED, RESULT_FAILED, RESULT_STOPPED, RESULT_RUNNING, RESULT_COUNT };

extern const char *const result_names[RESULT_COUNT];

/* An attempt, or a stay in the queue that led to none. The strings are the chart's. */
struct span {
    int64_t job, attempt, worker;
    int64_t queued_at, started_at, finished_at; /* the first two may be 0 */
    const char *pool, *state, *label;
    enum result result;
    size_t lane;
};

struct lane {
    const char *pool;    /* NULL for the lane of the pools that did not fit */
    int64_t first, last; /* workers; 0 is the jobs' caller */
    int64_t workers;
};

/* What a lane did in one column's time. */
struct bin {
    int64_t attempts, results[RESULT_COUNT];
    double busy; /* 1 if all its workers were, all the time */
};

struct chart {
    struct span *spans; /* those that started come first, by pool, worker and time */
    size_t count, started;
    int64_t results[RESULT_COUNT];
    int64_t from, to; /* from < to */
    struct lane *lanes;
    size_t lane_count;
    json_t *strings;
};

/* Takes the parameters of job.timeline. Nothing before `since` is shown. */
void chart_load(struct chart *chart, struct conn *conn, json_t *params, int64_t since);
void chart_free(struct chart *chart);

/* Merges neighbouring workers until `most` lanes hold them. */
void chart_assign_lanes(struct chart *chart, size_t most);
/* `columns` for each lane. To be freed. */
struct bin *chart_bins(const struct chart *chart, size_t columns);
/* The longest that the queue was in each column. To be freed. */
int64_t *chart_depths(const struct chart *chart, size_t columns, int64_t *peak);
/* From 0 at the chart's start to 1 at its end. */
double chart_place(const struct chart *chart, int64_t time);
/* A round time between marks, of which at most `most` follow the start. */
int64_t chart_tick(const struct chart *chart, int64_t most);
struct short_text chart_lane_name(const struct lane *lane);
/* The length of the longest of those names, or `least` if that is more. */
size_t chart_name_width(const struct chart *chart, size_t least);
/* To be freed. */
char *chart_title(const struct chart *chart);

void chart_print_text(struct chart *chart, size_t width);
void chart_write_svg(struct chart *chart, FILE *out);
