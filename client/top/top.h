/* The live view: fetch.c asks the daemon, draw.c and pools.c show the answers, and commands/top.c
 * takes keys. */
#pragma once

#include "client/jobs/change.h"
#include "client/top/screen.h"

enum { TOP_PERIOD_MS = 1000, TOP_HISTORY = 120, TOP_FAILURES = 5 };

enum top_section { TOP_RUNNING, TOP_QUEUED, TOP_FAILED, TOP_SECTIONS };

struct top_list {
    json_t *jobs;        /* an array of records. Running ones may have `last_line` and `usage` */
    bool is_cut;         /* the daemon has more */
    size_t first, shown; /* those on the screen */
};

struct top {
    struct conn *conn;
    bool away;         /* the daemon did not answer the last call */
    int64_t due;       /* when to ask it again, by the monotonic clock */
    json_t *daemon;    /* daemon.info */
    json_t *pools;     /* pool.list */
    json_t *resources; /* resource.list */
    json_t *usages;    /* an array of job.usage, from the look before this one */
    json_t *rates;     /* by pool: {at, completed, history}, in attempts a minute */
    struct top_list lists[TOP_SECTIONS];
    int64_t failure_count; /* when the failures were fetched; -1 to fetch them again */
    int64_t selected;      /* a job, or 0 */
    int64_t reading;       /* the job whose log is shown, or 0 */
    struct buffer log;     /* words: a line each, led by 'o' or 'e' for its stream */
    int scrolled;          /* lines up from the end of the log */
    int page;              /* lines of it on the screen */
    int64_t to_cancel;     /* the job that the next key may cancel, or 0 */
    struct error notice;   /* until the next key */
};

/* NULL if it is refused, with the reason in `refusal`, or if the daemon is away. */
json_t *top_call(struct top *top, const char *method, json_t *params, struct error *refusal);
/* The same for a change to one job, with the reason in the notice. */
json_t *top_change(struct top *top, const struct change *change, json_int_t job);
void top_fetch(struct top *top);
/* The last line and the usage of the running jobs that are shown and lack them. Returns whether
 * there were any. */
bool top_fetch_details(struct top *top);
void top_fetch_log(struct top *top);

void top_draw(struct top *top);
void top_draw_pools(struct screen *screen, const struct top *top);
