/* Spaces starts evenly, at so many an hour. Times are epoch microseconds. */
#pragma once

#include <stdint.h>

/* A start that is this late keeps its turn, since timers count only milliseconds. */
#define RATE_SLACK 2000

static inline int64_t rate_interval(int64_t rate)
{
    return INT64_C(3600000000) / rate;
}

/* Milliseconds until the next start may come. There is no wait if the clock was set back. */
static inline int64_t rate_wait(int64_t rate, int64_t last, int64_t now)
{
    const int64_t left = rate && last <= now ? last + rate_interval(rate) - now : 0;
    return left > 0 ? (left + 999) / 1000 : 0;
}

/* The new value of `last`, after a start. */
static inline int64_t rate_note_start(int64_t rate, int64_t last, int64_t now)
{
    const int64_t turn = last + rate_interval(rate);
    if (turn > now)
        return now;
    return turn > now - RATE_SLACK            ? turn
           : rate_interval(rate) < RATE_SLACK ? now - RATE_SLACK
                                              : now;
}
