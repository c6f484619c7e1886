#include "daemon/core/schedule.h"

#include <sys/param.h>

#define SECOND INT64_C(1000)
#define MINUTE (60 * SECOND)
/* As in Vixie cron, a longer step back is a correction: the times that it repeats run again. */
#define CORRECTION (180 * MINUTE)

enum delay_clock schedule_clock(const struct schedule *schedule)
{
    return schedule->rules.timing == TIMING_CRON ? DELAY_WALL : DELAY_BOOT;
}

static int64_t own_time(const struct schedule *schedule, struct now now)
{
    return schedule_clock(schedule) == DELAY_WALL ? now.wall : now.boot;
}

int64_t schedule_wall_time(const struct schedule *schedule, int64_t time, struct now now)
{
    return time == SCHEDULE_NEVER ? time : time - own_time(schedule, now) + now.wall;
}

static int64_t later_by(int64_t time, int64_t offset)
{
    return time == SCHEDULE_NEVER ? time : time + offset;
}

static bool is_periodic(const struct schedule_rules *rules)
{
    return rules->timing == TIMING_EVERY || rules->timing == TIMING_FIXED_DELAY;
}

/* The first time of the series that is later than `after`, which is not before the due time. */
static int64_t time_after(const struct schedule *schedule, int64_t after)
{
    const struct schedule_rules *rules = &schedule->rules;
    if (rules->timing == TIMING_CRON)
        return later_by(cron_next(&rules->cron, &rules->zone, after - rules->offset),
                        rules->offset);
    if (rules->timing == TIMING_REBOOT)
        return SCHEDULE_NEVER;
    if (rules->timing == TIMING_FIXED_DELAY)
        return after + rules->period;
    return after + rules->period - (after - schedule->due) % rules->period;
}

/* The times from the due one up to `until`. */
struct arrears {
    int64_t count, latest;
};

static struct arrears arrears_of(const struct schedule *schedule, int64_t until)
{
    struct arrears arrears = {1, schedule->due};
    if (schedule->rules.timing == TIMING_EVERY) {
        arrears.count += (until - schedule->due) / schedule->rules.period;
        arrears.latest += (arrears.count - 1) * schedule->rules.period;
    }
    while (schedule->rules.timing == TIMING_CRON && arrears.count < SCHEDULE_MOST_COUNTED) {
        const int64_t next = time_after(schedule, arrears.latest);
        if (next > until)
            break;
        arrears = (struct arrears){arrears.count + 1, next};
    }
    return arrears;
}

/* No timer is exact and a restart takes a moment, so a little late is not yet missed. */
static bool is_on_time(const struct schedule *schedule, struct arrears arrears, int64_t now)
{
    if (schedule->rules.timing == TIMING_REBOOT)
        return true;
    const int64_t gap = time_after(schedule, arrears.latest) - arrears.latest;
    return now - arrears.latest <= MAX(MIN(gap / 10, MINUTE), arrears.count == 1 ? SECOND : 0);
}

static void owe(struct schedule *schedule, int64_t count, int64_t most)
{
    const int64_t wanted = schedule->owed + count;
    schedule->owed = MIN(wanted, most);
    schedule->missed += wanted - schedule->owed;
}

static int64_t most_owed(const struct schedule *schedule, bool on_time)
{
    if (schedule->rules.missed == MISSED_ALL)
        return SCHEDULE_MOST_OWED;
    return schedule->rules.missed == MISSED_ONCE || on_time;
}

/* Turns each time that has come into a run that is owed, or one that was missed. */
static void collect(struct schedule *schedule, struct now now)
{
    /* A time that comes just as a run ends was not overrun. */
    const int64_t until = own_time(schedule, now) - schedule->running;
    if (schedule->mode != SCHEDULE_ACTIVE || schedule->due > until ||
        (schedule->running && schedule->rules.timing == TIMING_FIXED_DELAY))
        return;
    const struct arrears arrears = arrears_of(schedule, until);
    owe(schedule, arrears.count,
        most_owed(schedule, !schedule->running && is_on_time(schedule, arrears, until)));
    schedule->due = time_after(schedule, until);
    schedule->dealt_at = now.wall;
}

/* Passes over the times that are gone, as if they had never been. */
static void pass_over(struct schedule *schedule, struct now now)
{
    const int64_t time = own_time(schedule, now);
    if (schedule->due < time)
        schedule->due =
            schedule->rules.timing == TIMING_FIXED_DELAY ? time : time_after(schedule, time - 1);
}

void schedule_begin(struct schedule *schedule, const struct schedule_rules *rules, struct now now)
{
    *schedule = (struct schedule){.rules = *rules};
    schedule->due = is_periodic(rules) ? now.boot + rules->initial_delay + rules->offset
                                       : time_after(schedule, now.wall);
}

/* A short step back must not run a time twice; an expression for any hour is not held up long. */
static int64_t next_by_wall(const struct schedule *schedule, struct now now)
{
    const int64_t back = schedule->dealt_at - now.wall;
    const bool guarded = back > 0 && back < (schedule->rules.cron.any_hour ? MINUTE : CORRECTION);
    return time_after(schedule, guarded ? schedule->dealt_at : now.wall);
}

void schedule_recheck(struct schedule *schedule, struct now now)
{
    if (schedule->rules.timing == TIMING_CRON && schedule->due > now.wall)
        schedule->due = next_by_wall(schedule, now);
}

void schedule_configure(struct schedule *schedule, const struct schedule_rules *rules,
                        struct now now)
{
    schedule->rules.missed = rules->missed;
    collect(schedule, now);
    const struct schedule_rules old = schedule->rules;
    schedule->rules = *rules;
    owe(schedule, 0, most_owed(schedule, true));
    if (rules->timing == TIMING_CRON) {
        /* A time that comes just now, during a run, is yet to be collected. */
        const bool pending = old.timing == TIMING_CRON && schedule->due == now.wall;
        schedule->due = pending ? now.wall : next_by_wall(schedule, now);
    } else if (rules->timing == TIMING_REBOOT) {
        schedule->due = old.timing == TIMING_REBOOT ? schedule->due : SCHEDULE_NEVER;
    } else if (!is_periodic(&old)) {
        schedule->due = now.boot + rules->offset +
                        (rules->initial_delay ? rules->initial_delay : rules->period);
    } else if (schedule->dealt_at) {
        schedule->due += rules->period - old.period + rules->offset - old.offset;
        pass_over(schedule, now);
    } else {
        schedule->due += rules->initial_delay - old.initial_delay + rules->offset - old.offset;
        schedule->due = MAX(schedule->due, now.boot);
    }
}

void schedule_rebase(struct schedule *schedule, int64_t due_at, struct now now)
{
    const struct schedule_rules *rules = &schedule->rules;
    /* A wall clock that starts out wrong must not put a run off. */
    const int64_t longest = MAX(rules->period, rules->initial_delay) + rules->offset;
    if (is_periodic(rules))
        schedule->due = now.boot + MIN(due_at - now.wall, longest);
    else
        schedule->due = rules->timing == TIMING_CRON ? due_at : SCHEDULE_NEVER;
}

void schedule_note_boot(struct schedule *schedule, struct now now)
{
    if (schedule->rules.timing == TIMING_REBOOT && schedule->mode == SCHEDULE_ACTIVE &&
        !schedule->running && !schedule->owed)
        schedule->due = now.boot + schedule->rules.offset;
}

int64_t schedule_deadline(const struct schedule *schedule)
{
    if (schedule->running || schedule->mode != SCHEDULE_ACTIVE)
        return SCHEDULE_NEVER;
    return schedule->owed ? 0 : schedule->due;
}

void schedule_force(struct schedule *schedule)
{
    schedule->running = true;
    schedule->runs++;
}

bool schedule_step(struct schedule *schedule, struct now now)
{
    if (schedule_deadline(schedule) > own_time(schedule, now))
        return false;
    collect(schedule, now);
    if (!schedule->owed)
        return false;
    schedule->owed--;
    schedule_force(schedule);
    return true;
}

void schedule_ended(struct schedule *schedule, bool failed, struct now end)
{
    collect(schedule, end);
    schedule->running = false;
    if (schedule->rules.timing == TIMING_FIXED_DELAY) {
        schedule->due = end.boot + schedule->rules.period;
        schedule->dealt_at = end.wall;
    }
    if (failed && schedule->rules.stop_on_failure)
        schedule->mode = SCHEDULE_STOPPED;
}

void schedule_pause(struct schedule *schedule)
{
    if (schedule->mode == SCHEDULE_ACTIVE)
        schedule->mode = SCHEDULE_PAUSED;
}

void schedule_resume(struct schedule *schedule, struct now now)
{
    if (schedule->mode == SCHEDULE_ACTIVE)
        return;
    schedule->mode = SCHEDULE_ACTIVE;
    owe(schedule, 0, 0);
    pass_over(schedule, now);
}

size_t schedule_forecast(const struct schedule *schedule, struct now now, int64_t *times,
                         size_t most)
{
    struct schedule future = *schedule;
    schedule_resume(&future, now);
    if (future.running)
        schedule_ended(&future, false, now);
    size_t count = 0;
    while (count < most && schedule_deadline(&future) != SCHEDULE_NEVER) {
        const int64_t wait = MAX(schedule_deadline(&future) - own_time(&future, now), 0);
        now = (struct now){now.wall + wait, now.boot + wait};
        if (schedule_step(&future, now)) {
            times[count++] = now.wall;
            schedule_ended(&future, false, now);
        }
    }
    return count;
}
