/* How many of a pool's next jobs may start ahead of their commit.
 *
 * Power loss makes `lost` of all of them, so a window is only as large as it must be to keep the
 * workers busy through a commit, and is empty where a commit costs little beside a job. */
#pragma once

#include <stdint.h>

#define WINDOW_MOST 64
/* A window closes once no job of its pool has ended for this long. */
#define WINDOW_LAPSE 500

/* How long a pool's jobs have lately taken. Times are in milliseconds. */
struct pace {
    double job_time;
    int64_t last_end;
};

#define PACE_UNKNOWN ((struct pace){.job_time = 1000})

void pace_note_end(struct pace *pace, int64_t took, int64_t now);
/* From 0 to WINDOW_MOST. */
int64_t window_size(struct pace pace, int64_t workers, double flush_time, int64_t now);
/* How soon to look at a window of this size again, so that it never runs dry. */
int64_t window_patience(struct pace pace, int64_t workers, int64_t size);
