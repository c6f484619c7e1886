/* Schedules and the delay queue, on a fake clock. */
#include "common/buffer.h"
#include "daemon/core/schedule.h"
#include "tests/unit/run.h"

#define SECOND INT64_C(1000)
#define MINUTE (60 * SECOND)
#define HOUR (60 * MINUTE)
#define BOOTED INT64_C(5000)
#define MIDNIGHT INT64_C(1798761600000) /* 2027-01-01 */

static struct schedule schedule;
static struct now now;

static int32_t utc(void *context, int64_t instant)
{
    (void)context;
    (void)instant;
    return 0;
}

static struct schedule_rules interval(enum timing timing, int64_t period, enum missed missed)
{
    return (struct schedule_rules){.timing = timing, .period = period, .missed = missed};
}

static struct schedule_rules cron(const char *text, enum missed missed)
{
    struct schedule_rules rules = {.timing = TIMING_CRON, .zone = {utc, NULL}, .missed = missed};
    ck_assert(cron_parse(text, 0, &rules.cron, &(struct cron_fault){{0}}));
    return rules;
}

static void begin(struct schedule_rules rules)
{
    now = (struct now){MIDNIGHT, BOOTED};
    schedule_begin(&schedule, &rules, now);
}

static void configure(struct schedule_rules rules)
{
    schedule_configure(&schedule, &rules, now);
}

static void pass(int64_t time)
{
    now = (struct now){now.wall + time, now.boot + time};
}

static void set_wall_clock(int64_t step)
{
    now.wall += step;
    schedule_recheck(&schedule, now);
}

/* Waits for the next run and lets it take `length`. Returns its start, as time since begin(). */
static int64_t run(int64_t length)
{
    do {
        ck_assert_int_ne(schedule_deadline(&schedule), SCHEDULE_NEVER);
        const int64_t wait =
            schedule_wall_time(&schedule, schedule_deadline(&schedule), now) - now.wall;
        if (wait > 0) {
            pass(wait - 1);
            ck_assert(!schedule_step(&schedule, now));
            pass(1);
        }
    } while (!schedule_step(&schedule, now));
    const int64_t start = now.boot - BOOTED;
    pass(length);
    ck_assert(!schedule_step(&schedule, now)); /* no overlap */
    schedule_ended(&schedule, false, now);
    return start;
}

static const struct {
    enum timing timing;
    enum missed missed;
    const char *starts;
    int64_t missed_runs;
} overruns[] = {
    {TIMING_EVERY, MISSED_ALL, "0 350 360 370 400 500 ", 0},       /* as the JDK */
    {TIMING_FIXED_DELAY, MISSED_ALL, "0 450 560 670 780 890 ", 0}, /* as the JDK */
    {TIMING_EVERY, MISSED_ONCE, "0 350 400 500 600 700 ", 2},
    {TIMING_EVERY, MISSED_SKIP, "0 400 500 600 700 800 ", 3},
    {TIMING_FIXED_DELAY, MISSED_SKIP, "0 450 560 670 780 890 ", 0},
};

START_TEST(a_long_first_run)
{
    AUTO_BUFFER struct buffer starts = {0};
    begin(interval(overruns[_i].timing, 100, overruns[_i].missed));
    for (int i = 0; i < 6; i++)
        buffer_printf(&starts, "%lld ", (long long)run(i ? 10 : 350));
    ck_assert_str_eq(starts.data, overruns[_i].starts);
    ck_assert_int_eq(schedule.missed, overruns[_i].missed_runs);
}

START_TEST(late_timers_cause_no_drift)
{
    begin(interval(TIMING_EVERY, 100, (enum missed)_i));
    for (int64_t n = 0; n < 10000; n++) {
        ck_assert_int_eq(schedule_deadline(&schedule), BOOTED + n * 100);
        pass(BOOTED + n * 100 + n % 7 - now.boot);
        ck_assert(schedule_step(&schedule, now));
        pass(n % 90);
        schedule_ended(&schedule, false, now);
    }
    ck_assert_int_eq(schedule.missed, 0);
}

START_TEST(downtime_is_made_up_as_missed_says)
{
    static const int64_t made_up[] = {[MISSED_ONCE] = 1, [MISSED_ALL] = 5, [MISSED_SKIP] = 0};
    const enum missed missed = (enum missed)(_i % 3);
    begin(_i < 3 ? cron("@hourly", missed) : interval(TIMING_EVERY, HOUR, missed));
    if (_i >= 3)
        run(0);
    pass(5 * HOUR + 30 * MINUTE);
    for (int i = 0; i < made_up[missed]; i++)
        ck_assert_int_eq(run(0), 5 * HOUR + 30 * MINUTE);
    ck_assert_int_eq(run(0), 6 * HOUR);
    ck_assert_int_eq(schedule.missed, 5 - made_up[missed]);
}

START_TEST(a_restart_across_the_time_skips_nothing)
{
    begin(cron("0 3 * * *", MISSED_SKIP));
    pass(3 * HOUR + 20 * SECOND);
    ck_assert_int_eq(run(0), 3 * HOUR + 20 * SECOND);
}

START_TEST(making_up_is_bounded)
{
    begin(interval(TIMING_EVERY, 10, MISSED_ALL));
    pass(HOUR);
    for (int i = 0; i < SCHEDULE_MOST_OWED; i++)
        ck_assert_int_eq(run(0), HOUR);
    ck_assert_int_eq(run(0), HOUR + 10);
    ck_assert_int_eq(schedule.missed, HOUR / 10 + 1 - SCHEDULE_MOST_OWED);
}

START_TEST(an_interval_ignores_the_wall_clock)
{
    begin(interval(TIMING_EVERY, 5 * SECOND, MISSED_ALL));
    run(10);
    set_wall_clock(-HOUR);
    ck_assert_int_eq(run(10), 5 * SECOND);
    set_wall_clock(2 * HOUR);
    ck_assert_int_eq(run(10), 10 * SECOND);
    ck_assert_int_eq(run(10), 15 * SECOND);
}

static const struct {
    const char *cron;
    int64_t step, wait;
} steps[] = {
    {"0 3 * * *", -HOUR, 25 * HOUR},          /* not twice */
    {"0 3 * * *", -8760 * HOUR - HOUR, HOUR}, /* a correction */
    {"0 3 * * *", 25 * HOUR, 0},              /* missed, and made up */
    {"* * * * *", -2 * SECOND, 62 * SECOND},  /* not twice */
    {"* * * * *", -HOUR, MINUTE},             /* not held up */
};

START_TEST(cron_follows_the_wall_clock)
{
    begin(cron(steps[_i].cron, MISSED_ONCE));
    const int64_t first = run(0);
    set_wall_clock(steps[_i].step);
    ck_assert_int_eq(run(0) - first, steps[_i].wait);
}

START_TEST(an_edit_moves_a_run_only_as_far_as_the_timing_changed)
{
    begin(interval(TIMING_EVERY, HOUR, MISSED_ONCE));
    run(0);
    pass(20 * MINUTE);
    configure(interval(TIMING_EVERY, HOUR, MISSED_ALL));
    ck_assert_int_eq(run(0), HOUR);
    pass(20 * MINUTE);
    configure(interval(TIMING_EVERY, 30 * MINUTE, MISSED_ALL));
    ck_assert_int_eq(run(0), 90 * MINUTE);
    pass(25 * MINUTE);
    configure(interval(TIMING_EVERY, 10 * MINUTE, MISSED_ALL));
    ck_assert_int_eq(run(0), 2 * HOUR);
    configure(cron("@hourly", MISSED_ALL));
    ck_assert_int_eq(run(0), 3 * HOUR);
    configure(interval(TIMING_FIXED_DELAY, MINUTE, MISSED_ALL));
    ck_assert_int_eq(run(0), 3 * HOUR + MINUTE);
}

START_TEST(an_edit_keeps_a_run_that_is_due)
{
    begin(cron("0 3 * * *", MISSED_ONCE));
    pass(4 * HOUR);
    configure(cron("0 5 * * *", MISSED_ONCE));
    ck_assert_int_eq(run(0), 4 * HOUR);
    ck_assert_int_eq(run(0), 5 * HOUR);
}

START_TEST(a_reboot_keeps_the_wall_time)
{
    begin(interval(TIMING_EVERY, HOUR, MISSED_ONCE));
    run(0);
    now = (struct now){MIDNIGHT + 10 * MINUTE, BOOTED};
    schedule_rebase(&schedule, MIDNIGHT + HOUR, now);
    ck_assert_int_eq(run(0), 50 * MINUTE);
    now = (struct now){0, BOOTED}; /* a machine with no clock of its own */
    schedule_rebase(&schedule, MIDNIGHT + 2 * HOUR, now);
    ck_assert_int_eq(run(0), HOUR);
}

START_TEST(a_stop_or_a_pause_is_not_made_up)
{
    struct schedule_rules rules = interval(TIMING_EVERY, 100, MISSED_ALL);
    rules.stop_on_failure = _i;
    begin(rules);
    ck_assert(schedule_step(&schedule, now));
    schedule_ended(&schedule, true, now);
    ck_assert_int_eq(schedule.mode, _i ? SCHEDULE_STOPPED : SCHEDULE_ACTIVE);
    schedule_pause(&schedule);
    pass(1050);
    ck_assert(!schedule_step(&schedule, now));
    schedule_resume(&schedule, now);
    ck_assert_int_eq(run(0), 1100);
    ck_assert_int_eq(schedule.missed, 0);
}

START_TEST(jitter_moves_the_whole_series_and_misses_nothing)
{
    struct schedule_rules rules =
        _i ? cron("0 * * * *", MISSED_SKIP) : interval(TIMING_EVERY, HOUR, MISSED_SKIP);
    rules.offset = 13 * MINUTE;
    begin(rules);
    ck_assert_int_eq(run(MINUTE), 13 * MINUTE);
    pass(50 * MINUTE);
    set_wall_clock(0);
    schedule_rebase(&schedule, schedule_wall_time(&schedule, schedule.due, now), now);
    ck_assert_int_eq(run(0), HOUR + 13 * MINUTE);
    rules.offset = 5 * MINUTE;
    configure(rules);
    ck_assert_int_eq(run(0), 2 * HOUR + 5 * MINUTE);
    ck_assert_int_eq(schedule.missed, 0);
}

START_TEST(reboot_runs_once_however_late)
{
    const struct schedule_rules rules = {.timing = TIMING_REBOOT, .missed = (enum missed)_i};
    begin(rules);
    ck_assert_int_eq(schedule_deadline(&schedule), SCHEDULE_NEVER);
    schedule_note_boot(&schedule, now);
    pass(HOUR);
    ck_assert_int_eq(run(HOUR), HOUR);
    schedule_force(&schedule); /* a run that is still queued serves the next boot */
    schedule_note_boot(&schedule, now);
    schedule_ended(&schedule, false, now);
    configure(rules);
    schedule_pause(&schedule);
    schedule_note_boot(&schedule, now);
    schedule_resume(&schedule, now);
    ck_assert_int_eq(schedule_deadline(&schedule), SCHEDULE_NEVER);
    configure(interval(TIMING_EVERY, MINUTE, MISSED_ONCE));
    ck_assert_int_eq(run(0), 2 * HOUR + MINUTE);
    configure(rules);
    ck_assert(schedule_deadline(&schedule) == SCHEDULE_NEVER && schedule.missed == 0);
}

int main(void)
{
    Suite *suite = suite_create("schedule");
    TCase *tests = tcase_create("schedule");
    tcase_add_loop_test(tests, a_long_first_run, 0, COUNT_OF(overruns));
    tcase_add_loop_test(tests, late_timers_cause_no_drift, 0, 3);
    tcase_add_loop_test(tests, downtime_is_made_up_as_missed_says, 0, 6);
    tcase_add_test(tests, a_restart_across_the_time_skips_nothing);
    tcase_add_test(tests, making_up_is_bounded);
    tcase_add_test(tests, an_interval_ignores_the_wall_clock);
    tcase_add_loop_test(tests, cron_follows_the_wall_clock, 0, COUNT_OF(steps));
    tcase_add_test(tests, an_edit_moves_a_run_only_as_far_as_the_timing_changed);
    tcase_add_test(tests, an_edit_keeps_a_run_that_is_due);
    tcase_add_test(tests, a_reboot_keeps_the_wall_time);
    tcase_add_loop_test(tests, a_stop_or_a_pause_is_not_made_up, 0, 2);
    tcase_add_loop_test(tests, jitter_moves_the_whole_series_and_misses_nothing, 0, 2);
    tcase_add_loop_test(tests, reboot_runs_once_however_late, 0, 3);
    suite_add_tcase(suite, tests);
    return run_suite(suite);
}
