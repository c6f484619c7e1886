/* What one user has used of a pool lately: time by CPUs, of which half fades in each half-life. */
#pragma once

#include <stdint.h>

struct recent_use {
    double amount; /* CPU-milliseconds */
    double starts; /* these fade alike */
    int64_t at;    /* when those two were last brought up to date */
    int64_t cpus;  /* thousandths, of the jobs that run now */
    int64_t share;
};

/* Adds what the running jobs have used since. A clock that has gone back adds nothing. */
void recent_use_advance(struct recent_use *use, int64_t now, int64_t half_life);

/* Lower for whoever has used less for their share, as it is likely to be after so many more starts.
 * All use fades alike, so a level stays the same for as long as its user runs nothing. */
int64_t recent_use_level(const struct recent_use *use, int64_t more_starts, int64_t half_life);
