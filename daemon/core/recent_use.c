#include "daemon/core/recent_use.h"

#include <math.h>

/* A job counts as this much older than it is, so that workers which come free together do not all
 * go to one user. */
#define HEAD_START_MS 1000.0
#define LEVELS_PER_DOUBLING 0x1p28

void recent_use_advance(struct recent_use *use, int64_t now, int64_t half_life)
{
    const double faded =
        now > use->at ? -expm1((double)(use->at - now) / (double)half_life * M_LN2) : 0;
    const double steady = (double)use->cpus / 1000 * (double)half_life / M_LN2;
    use->amount += (steady - use->amount) * faded;
    use->starts -= use->starts * faded;
    use->at = now;
}

int64_t recent_use_level(const struct recent_use *use, int64_t more_starts, int64_t half_life)
{
    const double each
    = (use->amount + HEAD_START_MS) / fmax(use->starts, 1);
    const double amount =
        use->amount + (double)use->cpus / 1000 * HEAD_START_MS + (double)more_starts * each;
    if (!(amount > 0))
        return INT64_MIN;
    const double doublings = log2(amount) - log2((double)use->share);
    return (int64_t)((doublings + (double)use->at / (double)half_life) * LEVELS_PER_DOUBLING);
}
