/* The fine buckets cut each doubling into 32 equal steps. */
#include "daemon/engine/histogram.h"

#include <stdlib.h>

#include "common/alloc.h"

enum { STEP_BITS = 5, STEPS = 1 << STEP_BITS, TOP_BITS = 42 };
enum { FINE_BUCKETS = (TOP_BITS - STEP_BITS + 1) * STEPS };

/* Over a century. */
#define LONGEST ((INT64_C(1) << TOP_BITS) - 1)

const int64_t histogram_bounds[HISTOGRAM_BOUNDS] = {
    5,    10,    25,    50,    100,    250,    500,     1000,     2500,
    5000, 10000, 30000, 60000, 300000, 900000, 3600000, 14400000, 86400000,
};

static int64_t bucket_of(int64_t ms)
{
    if (ms < STEPS)
        return ms;
    const int64_t shift = 63 - __builtin_clzll((unsigned long long)ms) - STEP_BITS;
    return shift * STEPS + (ms >> shift);
}

static int64_t middle_of(int64_t bucket)
{
    const int64_t shift = bucket / STEPS - 1;
    if (shift <= 0)
        return bucket;
    return ((bucket - shift * STEPS) << shift) + (INT64_C(1) << (shift - 1));
}

static int64_t clamp(int64_t value, int64_t low, int64_t high)
{
    return value < low ? low : value > high ? high : value;
}

void histogram_add(struct histogram *histogram, int64_t ms)
{
    ms = clamp(ms, 0, LONGEST);
    if (!histogram->fine) {
        histogram->fine = xcalloc(FINE_BUCKETS, sizeof(*histogram->fine));
        histogram->min = ms;
    }
    histogram->fine[bucket_of(ms)]++;
    histogram->count++;
    histogram->sum += ms;
    histogram->min = ms < histogram->min ? ms : histogram->min;
    histogram->max = ms > histogram->max ? ms : histogram->max;
    size_t bound = 0;
    while (bound < HISTOGRAM_BOUNDS && ms > histogram_bounds[bound])
        bound++;
    if (bound < HISTOGRAM_BOUNDS)
        histogram->coarse[bound]++;
}

int64_t histogram_percentile(const struct histogram *histogram, int percent)
{
    int64_t rank = (histogram->count * percent + 99) / 100;
    if (rank >= histogram->count)
        return histogram->max;
    int64_t bucket = 0;
    while ((rank -= histogram->fine[bucket]) > 0)
        bucket++;
    return clamp(middle_of(bucket), histogram->min, histogram->max);
}

void histogram_free(struct histogram *histogram)
{
    free(histogram->fine);
    *histogram = (struct histogram){0};
}
