/* Durations in milliseconds, counted in constant time and space. */
#pragma once

#include <stdint.h>

#define HISTOGRAM_BOUNDS 18

/* The upper bounds, inclusive, of the coarse buckets. */
extern const int64_t histogram_bounds[HISTOGRAM_BOUNDS];

/* Zeroed is empty. */
struct histogram {
    int64_t count, sum, min, max;
    int64_t coarse[HISTOGRAM_BOUNDS]; /* exact, and not cumulative */
    int64_t *fine;                    /* for percentiles; NULL while empty */
};

void histogram_add(struct histogram *histogram, int64_t ms);
/* By nearest rank: exact below 64, and otherwise within 1/64 of the true value. 0 if empty. */
int64_t histogram_percentile(const struct histogram *histogram, int percent);
void histogram_free(struct histogram *histogram);
