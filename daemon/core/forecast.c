#include "daemon/core/forecast.h"

#include <math.h>
#include <sys/param.h>

/* With nothing known, this many jobs run at once. */
#define FIRST_JOBS 4
/* With fewer peaks than this, their spread says little. */
#define PEAKS_TRUSTED 4
#define MARGIN_OF_FEW 1.5
#define MARGIN_LEAST 1.1
#define RAISE 1.5

void peaks_add(struct peaks *peaks, int64_t bytes)
{
    peaks->bytes[peaks->count++ % FORECAST_PEAKS] = bytes;
}

static int64_t within(double bytes, int64_t total)
{
    return bytes >= (double)total ? MAX(total, 1) : (int64_t)bytes + 1;
}

/* The jobs share their reservations, so it is their sum that must fit. That of N jobs has the mean
 * N m and the deviation d sqrt(N). This finds the N that leaves one such deviation free. */
static double share_of_one(double mean, double deviation, double total)
{
    const double root = (sqrt(deviation * deviation + 4 * mean * total) - deviation) / (2 * mean);
    return MAX(total / (root * root), mean * MARGIN_LEAST);
}

int64_t forecast_figure(const struct peaks *peaks, int64_t total)
{
    const int64_t count = MIN(peaks->count, FORECAST_PEAKS);
    double sum = 0, squares = 0, most = 0;
    for (int64_t i = 0; i < count; i++) {
        const double peak = (double)peaks->bytes[i];
        sum += peak;
        squares += peak * peak;
        most = MAX(most, peak);
    }
    if (sum < 1 || total < 1)
        return MAX(total / FIRST_JOBS, 1);
    if (count < PEAKS_TRUSTED)
        return within(most * MARGIN_OF_FEW, total);
    const double mean = sum / (double)count;
    const double variance = (squares - sum * mean) / (double)(count - 1);
    return within(share_of_one(mean, sqrt(MAX(variance, 0)), (double)total), total);
}

int64_t forecast_raised(int64_t bytes, int64_t total)
{
    return within((double)bytes * RAISE, total);
}
