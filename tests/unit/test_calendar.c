/* Cron expressions and written times, in real zones. In 2027 Berlin's clocks go from 02:00 to 03:00
 * on 28 March, and from 03:00 to 02:00 on 31 October, both at 01:00 UTC. */
#include <time.h>

#include "common/buffer.h"
#include "common/instant.h"
#include "common/units.h"
#include "daemon/config/zone.h"
#include "tests/unit/run.h"

#define BERLIN "Europe/Berlin"

static int64_t instant(const char *text)
{
    struct error error;
    int64_t ms = 0;
    ck_assert_msg(instant_parse(text, &ms, &error), "%s", error.message);
    return ms;
}

static const struct {
    const char *cron, *zone, *after, *times; /* UTC */
} series[] = {
    {"30 2 * * *", BERLIN, "2027-03-27T00:00Z",
     "2027-03-27T01:30 2027-03-28T01:00 2027-03-29T00:30"},
    {"0,30 2,3 * * *", BERLIN, "2027-03-28T00:00Z",
     "2027-03-28T01:00 2027-03-28T01:30 2027-03-29T00:00"},
    {"30 * * * *", BERLIN, "2027-03-28T00:00Z",
     "2027-03-28T00:30 2027-03-28T01:30 2027-03-28T02:30"},
    {"30 2 * * *", BERLIN, "2027-10-30T00:00Z",
     "2027-10-30T00:30 2027-10-31T00:30 2027-11-01T01:30"},
    {"30 2 * * *", BERLIN, "2027-10-31T01:10Z", "2027-11-01T01:30"},
    {"30 * * * *", BERLIN, "2027-10-31T00:00Z",
     "2027-10-31T00:30 2027-10-31T01:30 2027-10-31T02:30"},
    {"0 */2 * * *", BERLIN, "2027-10-30T23:00Z",
     "2027-10-31T00:00 2027-10-31T01:00 2027-10-31T03:00"},
    /* A change of half an hour, one at midnight, and a day that never was. */
    {"15 2 * * *", "Australia/Lord_Howe", "2027-10-02T00:00Z", "2027-10-02T15:30 2027-10-03T15:15"},
    {"@daily", "America/Havana", "2027-03-13T12:00Z", "2027-03-14T05:00 2027-03-15T04:00"},
    {"0 12 * * *", "Pacific/Apia", "2011-12-29T23:00Z", "2011-12-30T10:00 2011-12-30T22:00"},
    /* Either day, unless one of the fields starts with a star. */
    {"0 0 13 * fri", "UTC", "2027-01-07T00:00Z",
     "2027-01-08T00:00 2027-01-13T00:00 2027-01-15T00:00"},
    {"0 0 */2 * fri", "UTC", "2027-01-01T00:00Z", "2027-01-15T00:00 2027-01-29T00:00"},
    {"0 0 30 2 mon", "UTC", "2027-01-01T00:00Z", "2027-02-01T00:00"},
    {"0 0 29 2 */7", "UTC", "2061-01-01T00:00Z", "2088-02-29T00:00 2128-02-29T00:00"},
    {" 5\t4 * JAN Sat-Sun\r\n", "UTC", "2027-01-01T00:00Z",
     "2027-01-02T04:05 2027-01-03T04:05 2027-01-09T04:05"},
    {"0 0 * * 7", "UTC", "2027-01-01T00:00Z", "2027-01-03T00:00"},
    {"@weekly", "UTC", "2027-01-01T00:00Z", "2027-01-03T00:00"},
    {"@monthly", "UTC", "2027-01-01T00:00Z", "2027-02-01T00:00"},
    {"@yearly", "UTC", "2027-01-01T00:00Z", "2028-01-01T00:00"},
};

static void prepare(const char *text, const char *name, struct cron *cron, struct cron_zone *zone)
{
    struct cron_fault fault;
    struct error error;
    ck_assert_msg(cron_parse(text, 0, cron, &fault), "%s", fault.message);
    ck_assert_msg(zone_find(name, zone, &error), "%s", error.message);
}

START_TEST(an_expression_has_these_times)
{
    struct cron cron;
    struct cron_zone zone;
    AUTO_BUFFER struct buffer times = {0};
    prepare(series[_i].cron, series[_i].zone, &cron, &zone);
    for (int64_t time = instant(series[_i].after); times.length < strlen(series[_i].times);) {
        time = cron_next(&cron, &zone, time);
        buffer_printf(&times, "%s%.16s", times.length ? " " : "", time_format(time).text);
    }
    ck_assert_str_eq(times.data, series[_i].times);
}

START_TEST(every_minute_runs_through_both_changes)
{
    struct cron cron;
    struct cron_zone zone;
    prepare("* * * * *", BERLIN, &cron, &zone);
    int64_t time = instant(_i ? "2027-10-29T12:00Z" : "2027-03-26T12:00Z");
    for (int minute = 0; minute < 3 * 24 * 60; minute++, time += 60000)
        ck_assert_int_eq(cron_next(&cron, &zone, time), time + 60000);
}

static const char *const bad_expressions[][2] = {
    {"", "not 0"},
    {"* * * * * *", "not 6"},
    {"60 * * * *", "minute \"60\": use 0 to 59"},
    {"* 24 * * *", "hour"},
    {"* * 0 * *", "day of month"},
    {"* * * 13 *", "jan to dec"},
    {"* * * * 8", "day of week"},
    {"* * * * monx", "sun to sat"},
    {"*/0 * * * *", "from 1"},
    {"*/90 * * * *", "`every`"},
    {"5/0 * * * *", "from 1"},
    {"* 22-2 * * *", "backwards"},
    {"1, * * * *", "minute"},
    {"1-2-3 * * * *", "minute"},
    {"* * L * *", "day of month"},
    {"0 0 30 2 *", "never"},
    {"0 0 31 apr,jun */2", "never"},
    {"@reboot 5", "@hourly"},
    {"30~10 * * * *", "backwards"},
    {"~60 * * * *", "minute"},
    {"*~5 * * * *", "minute"},
    {"@daily x", "@hourly"},
    {"99999999999999999999 * * * *", "minute"},
};

START_TEST(a_bad_expression_is_explained)
{
    struct cron_fault fault;
    ck_assert(!cron_parse(bad_expressions[_i][0], 0, &(struct cron){0}, &fault));
    ck_assert_msg(strstr(fault.message, bad_expressions[_i][1]), "%s", fault.message);
}

START_TEST(a_tilde_draws_each_value_of_its_range_and_no_other)
{
    struct cron all = {0}, cron;
    for (uint64_t seed = 0; seed < 1000; seed++) {
        ck_assert(cron_parse("~/20 6~9 ~ nov~ ~", seed, &cron, &(struct cron_fault){{0}}));
        const int minute = __builtin_ctzll(cron.minutes);
        ck_assert(cron.minutes >> minute == (1 | 1 << 20 | UINT64_C(1) << 40));
        ck_assert_int_eq(__builtin_popcountll(cron.hours) + __builtin_popcountll(cron.days), 2);
        all =
            (struct cron){all.minutes | cron.minutes, all.hours | cron.hours, all.days | cron.days,
                          all.months | cron.months, .weekdays = all.weekdays | cron.weekdays};
    }
    ck_assert(all.minutes == (UINT64_C(1) << 60) - 1 && all.hours == 0xf << 6);
    ck_assert(all.days == (1 << 29) - 2 && all.months == 3 << 11 && all.weekdays == 0x7f);
}

/* SplitMix64's first value from 0. Another would move stored schedules. */
START_TEST(draws_never_change)
{
    ck_assert(cron_draw(&(uint64_t){0}, UINT64_MAX) == UINT64_C(0xe220a8397b1dcdaf));
}

static const char *const bad_zones[] = {
    "Mars/Olympus", "Europe",      "/usr/share/zoneinfo/UTC", "../zoneinfo/UTC", ":UTC",
    "CET-1CEST",    "leapseconds", "Europe//Berlin",          "right/UTC",
};

START_TEST(only_the_database_s_zones_are_taken)
{
    struct error error;
    ck_assert(!zone_find(bad_zones[_i], &(struct cron_zone){0}, &error));
    ck_assert_ptr_nonnull(strstr(error.message, bad_zones[_i]));
}

START_TEST(the_process_keeps_its_own_zone)
{
    struct cron_zone tokyo, own;
    struct error error;
    struct tm local;
    setenv("TZ", "Asia/Kolkata", true);
    zones_refresh();
    ck_assert(zone_find("Asia/Tokyo", &tokyo, &error) && zone_find("", &own, &error));
    ck_assert_int_eq(own.offset(own.context, 1800000000), 19800);
    ck_assert_int_eq(tokyo.offset(tokyo.context, 1800000000), 32400);
    ck_assert_int_eq(localtime_r(&(time_t){1800000000}, &local)->tm_gmtoff, 19800);
    ck_assert_pstr_eq(getenv("TZ"), "Asia/Kolkata");
}

/* In Berlin, at noon on the day before the clocks go forward. */
static const char *const spellings[][2] = {
    {"2027-03-01T09:00:00Z", "2027-03-01T09:00:00.000Z"},
    {"2027-03-01t09:00:00.2501-05:30", "2027-03-01T14:30:00.251Z"},
    {"2027-03-01 09:00:00 +0100", "2027-03-01T08:00:00.000Z"},
    {"2027-07-01 09:00", "2027-07-01T07:00:00.000Z"},
    {" 2027-03-01\r\n", "2027-02-28T23:00:00.000Z"},
    {"12:01", "2027-03-27T11:01:00.000Z"},
    {"12:00", "2027-03-28T10:00:00.000Z"},
    {"9:00", "2027-03-28T07:00:00.000Z"},
    {"today 09:00", "2027-03-27T08:00:00.000Z"},
    {"Tomorrow 13:00:30", "2027-03-28T11:00:30.000Z"},
    {"2027-10-31 02:30+01:00", "2027-10-31T01:30:00.000Z"},
    {"@1800000000.5", "2027-01-15T08:00:00.500Z"},
    {"03/04/2027", "some write the day first"},
    {"3.4.2027 09:00", "some write the day first"},
    {"02:30", "the clocks skip it"},
    {"2027-10-31 02:30", "+02:00 for the first, or +01:00"},
    {"2027-02-29 09:00", "no such day"},
    {"24:00", "no such time"},
    {"9:00pm", "2027-03-27T20:00:00.000Z"},
    {"8 PM", "2027-03-27T19:00:00.000Z"},
    {"12am", "2027-03-27T23:00:00.000Z"},
    {"12:30 p.m.", "2027-03-27T11:30:00.000Z"},
    {"2000", "2027-03-27T19:00:00.000Z"},
    {"noon", "2027-03-28T10:00:00.000Z"},
    {"midnight", "2027-03-27T23:00:00.000Z"},
    {"teatime tomorrow", "2027-03-28T14:00:00.000Z"},
    {"tomorrow", "2027-03-27T23:00:00.000Z"},
    {"tomorrow at 9am", "2027-03-28T07:00:00.000Z"},
    {"friday 20:00", "2027-04-02T18:00:00.000Z"},
    {"8pm on Sat", "2027-03-27T19:00:00.000Z"},
    {"next saturday 8pm", "2027-04-03T18:00:00.000Z"},
    {"saturday", "2027-04-02T22:00:00.000Z"},
    {"10am Jul 31", "2027-07-31T08:00:00.000Z"},
    {"Jul 31 2300", "2027-07-31T21:00:00.000Z"},
    {"1 March", "2028-02-29T23:00:00.000Z"},
    {"March 1st, 2029, 9:00", "2029-03-01T08:00:00.000Z"},
    {"now", "2027-03-27T11:00:00.000Z"},
    {"now + 2 hours", "2027-03-27T13:00:00.000Z"},
    {"in 90m", "2027-03-27T12:30:00.000Z"},
    {"9am + 3 days", "2027-03-30T07:00:00.000Z"},
    {"13pm", "not a time"},
    {"8", "not a time"},
    {"now + 5", "not a time"},
    {"friday tomorrow", "not a time"},
    {"8pm 9pm", "not a time"},
    {"20:00 +02:00", "not a time"},
    {"Feb 30", "no such day"},
    {"1800000000", "@ and epoch seconds"},
    {"@1800000000000", "years 1970 to 9999"},
    {"", "not a time"},
};

START_TEST(a_time_is_read_or_explained)
{
    struct error error;
    int64_t ms;
    setenv("TZ", BERLIN, true);
    if (instant_parse_local(spellings[_i][0], instant("2027-03-27T11:00Z"), &ms, &error))
        error_set(&error, ERROR_INVALID, "%s", time_format(ms).text);
    ck_assert_msg(strstr(error.message, spellings[_i][1]), "%s", error.message);
}

/* It is noon on Saturday 27 March 2027 in Berlin. */
static const char *const past_spellings[][2] = {
    {"2h", "2027-03-27T09:00"},         {"-90min", "2027-03-27T09:30"},
    {"3 days ago", "2027-03-24T11:00"}, {"today", "2027-03-26T23:00"},
    {"yesterday", "2027-03-25T23:00"},  {"yesterday 8pm", "2027-03-26T19:00"},
    {"9am", "2027-03-27T08:00"},        {"8pm", "2027-03-26T19:00"},
    {"monday", "2027-03-21T23:00"},     {"saturday 13:00", "2027-03-20T12:00"},
    {"Jul 31", "2026-07-30T22:00"},     {"Mar 1", "2027-02-28T23:00"},
    {"2027-04-01", "2027-03-31T22:00"}, {"2026", "is not a time"},
};

START_TEST(a_past_time_is_the_latest_that_fits)
{
    struct error error;
    int64_t ms;
    setenv("TZ", "Europe/Berlin", true);
    if (instant_parse_past(past_spellings[_i][0], instant("2027-03-27T11:00Z"), &ms, &error))
        error_set(&error, ERROR_INVALID, "%s", time_format(ms).text);
    ck_assert_msg(strstr(error.message, past_spellings[_i][1]), "%s", error.message);
}

int main(void)
{
    Suite *suite = suite_create("calendar");
    TCase *tests = tcase_create("calendar");
    tcase_add_loop_test(tests, an_expression_has_these_times, 0, COUNT_OF(series));
    tcase_add_loop_test(tests, a_past_time_is_the_latest_that_fits, 0, COUNT_OF(past_spellings));
    tcase_add_loop_test(tests, every_minute_runs_through_both_changes, 0, 2);
    tcase_add_loop_test(tests, a_bad_expression_is_explained, 0, COUNT_OF(bad_expressions));
    tcase_add_loop_test(tests, only_the_database_s_zones_are_taken, 0, COUNT_OF(bad_zones));
    tcase_add_test(tests, a_tilde_draws_each_value_of_its_range_and_no_other);
    tcase_add_test(tests, draws_never_change);
    tcase_add_test(tests, the_process_keeps_its_own_zone);
    tcase_add_loop_test(tests, a_time_is_read_or_explained, 0, COUNT_OF(spellings));
    suite_add_tcase(suite, tests);
    return run_suite(suite);
}
