/* crontab(5) expressions. Times are epoch milliseconds. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define CRON_NEVER INT64_MAX

/* Bit N of a set stands for the value N. Sunday is 0. */
struct cron {
    uint64_t minutes, hours, days, months, weekdays;
    bool either_day; /* neither day field starts with `*`: a match of one is enough */
    bool any_hour;   /* it goes by elapsed time when the clocks change, not by the time of day */
    bool at_reboot;  /* and at no time of the clock */
};

struct cron_zone {
    /* Seconds east of UTC at an instant, which is in epoch seconds. */
    int32_t (*offset)(void *context, int64_t instant);
    void *context;
};

struct cron_fault {
    char message[200];
};

/* Also refuses an expression that names no day of the calendar. The seed decides each `~`. */
bool cron_parse(const char *text, uint64_t seed, struct cron *cron, struct cron_fault *fault);
/* A number below `bound`, from the series that the seed stands for. It moves the seed on. */
uint64_t cron_draw(uint64_t *seed, uint64_t bound);
/* The first time later than `after`, or CRON_NEVER. */
int64_t cron_next(const struct cron *cron, const struct cron_zone *zone, int64_t after);
/* The instant at which the offset changes, between two that differ in it. All in seconds. */
int64_t cron_zone_change(const struct cron_zone *zone, int64_t before, int64_t after);
