/* Finding an expression's next time. The search goes through "local" times, which are what the
 * zone's clocks show, counted in seconds as if they were UTC. Each match is then turned into the
 * instants at which the clocks show it: one, two if they went back, none if they jumped over it. */
#include "daemon/core/cron.h"

#define MINUTE INT64_C(60)
#define DAY INT64_C(86400)
/* 29 February can take 40 years to fall on a given weekday again. */
#define HORIZON (DAY * 366 * 41)

static bool has(uint64_t set, int64_t value)
{
    return (set >> value) & 1;
}

static int64_t round_down(int64_t value, int64_t unit)
{
    return value - (value % unit + unit) % unit;
}

struct date {
    int64_t month, day, weekday;
};

/* gmtime_r() would load the process's zone. Years start in March here, so leap days come last. */
static struct date date_of(int64_t midnight)
{
    const int64_t days = midnight / DAY + 719468; /* since 1 March of the year 0 */
    const int64_t in_century = (4 * days + 3) % 146097 / 4;
    const int64_t in_year = (4 * in_century + 3) % 1461 / 4;
    const int64_t month = (5 * in_year + 2) / 153;
    return (struct date){(month + 2) % 12 + 1, in_year - (153 * month + 2) / 5 + 1, (days + 3) % 7};
}

static bool day_matches(const struct cron *cron, struct date date)
{
    const bool day = has(cron->days, date.day), weekday = has(cron->weekdays, date.weekday);
    return has(cron->months, date.month) && (cron->either_day ? day || weekday : day && weekday);
}

/* The first minute of the day that matches and is not before `from`; -1 if there is none. */
static int64_t first_minute(const struct cron *cron, int64_t from)
{
    for (int64_t hour = from / 60, minute = from % 60; hour < 24; hour++, minute = 0)
        if (has(cron->hours, hour) && cron->minutes >> minute)
            return hour * 60 + minute + __builtin_ctzll(cron->minutes >> minute);
    return -1;
}

static int64_t next_local(const struct cron *cron, int64_t after, int64_t limit)
{
    const int64_t from = round_down(after, MINUTE) + MINUTE;
    for (int64_t midnight = round_down(from, DAY); midnight < limit; midnight += DAY) {
        const struct date date = date_of(midnight);
        if (!has(cron->months, date.month) && date.day < 28)
            midnight += (28 - date.day) * DAY;
        if (!day_matches(cron, date))
            continue;
        const int64_t minute = first_minute(cron, from > midnight ? (from - midnight) / MINUTE : 0);
        if (minute >= 0)
            return midnight + minute * MINUTE;
    }
    return CRON_NEVER;
}

static int64_t offset_at(const struct cron_zone *zone, int64_t instant)
{
    return zone->offset(zone->context, instant);
}

int64_t cron_zone_change(const struct cron_zone *zone, int64_t before, int64_t after)
{
    const int64_t old = offset_at(zone, before);
    while (after - before > 1) {
        const int64_t middle = before + (after - before) / 2;
        if (offset_at(zone, middle) == old)
            before = middle;
        else
            after = middle;
    }
    return after;
}

/* When a matching local time fires. Each is CRON_NEVER if it does not. */
struct firings {
    int64_t first, again;
};

static struct firings firings_of(const struct cron *cron, const struct cron_zone *zone,
                                 int64_t local)
{
    const int64_t old = offset_at(zone, local - DAY), new = offset_at(zone, local + DAY);
    if (old == new)
        return (struct firings){local - old, CRON_NEVER};
    const bool by_old = offset_at(zone, local - old) == old;
    const bool by_new = offset_at(zone, local - new) == new;
    if (by_old)
        return (struct firings){local - old, by_new && cron->any_hour ? local - new : CRON_NEVER};
    if (by_new)
        return (struct firings){local - new, CRON_NEVER};
    return (struct firings){
        cron->any_hour ? CRON_NEVER : cron_zone_change(zone, local - new, local - old), CRON_NEVER};
}

int64_t cron_next(const struct cron *cron, const struct cron_zone *zone, int64_t after)
{
    const int64_t now = round_down(after, 1000) / 1000;
    /* If the clocks are about to go back, local times that have passed will come again. */
    const int64_t offset = offset_at(zone, now), soon = offset_at(zone, now + DAY);
    int64_t local = now + (soon < offset ? soon : offset), best = CRON_NEVER;
    while ((local = next_local(cron, local, now + HORIZON)) != CRON_NEVER) {
        const struct firings firings = firings_of(cron, zone, local);
        if (firings.again > now && firings.again < best)
            best = firings.again;
        if (firings.first > now && firings.first != CRON_NEVER) {
            best = firings.first < best ? firings.first : best;
            break;
        }
    }
    return best == CRON_NEVER ? best : best * 1000;
}
