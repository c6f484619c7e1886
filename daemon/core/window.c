#include "daemon/core/window.h"

#include <sys/param.h>

/* A job is short if it takes less than this, or than so many flushes; but never above the most. */
#define SHORT_LEAST 20
#define SHORT_FLUSHES 50
#define SHORT_MOST 500
/* A window lasts this long, and so many flushes more. */
#define HORIZON 30
#define HORIZON_FLUSHES 4
/* A client may hear of a job's end this much later. */
#define PATIENCE_MOST 10

void pace_note_end(struct pace *pace, int64_t took, int64_t now)
{
    const double counted = MIN((double)MAX(took, 0), PACE_UNKNOWN.job_time);
    pace->job_time += (counted - pace->job_time) / 4;
    pace->last_end = now;
}

int64_t window_size(struct pace pace, int64_t workers, double flush_time, int64_t now)
{
    const double short_time = MIN(MAX(SHORT_FLUSHES * flush_time, SHORT_LEAST), SHORT_MOST);
    if (pace.job_time >= short_time || now - pace.last_end >= WINDOW_LAPSE)
        return 0;
    const double each
    = 1 + (HORIZON + HORIZON_FLUSHES * flush_time) / MAX(pace.job_time, 0.1);
    return MIN(workers * (int64_t)each, WINDOW_MOST);
}

int64_t window_patience(struct pace pace, int64_t workers, int64_t size)
{
    const double half = pace.job_time * (double)size / (double)(2 * MAX(workers, 1));
    return MAX(MIN((int64_t)half, PATIENCE_MOST), 1);
}
