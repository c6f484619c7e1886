#include <signal.h>

#include "common/units.h"
#include "tests/unit/run.h"

struct example {
    const char *text;
    int64_t value;
};

static const struct example durations[] = {
    {"0", 0},
    {"90", 90000},
    {"0.1", 100},
    {".5s", 500},
    {"250ms", 250},
    {"1h30m", 5400000},
    {"1h 30m", 5400000},
    {"2d", 172800000},
    {"5 min", 300000},
    {"1.5H", 5400000},
    {" 1 week ", 604800000},
    {"0.0001", 1},
    {"36500d", DURATION_MAX},
};

static const char *const bad_durations[] = {
    "",    " ",    "10x",  "-1", "1h30", "s",    "1.",     "1e3",       "nan",
    "inf", "0x10", "1,5s", "6M", "1 2",  "1:30", "36501d", "36500d1ms", "99999999999999999999999s",
};

static const struct example sizes[] = {
    {"0", 0},
    {"512", 512},
    {"512B", 512},
    {"512K", 524288},
    {"1.5m", 1572864},
    {"8GiB", 8589934592},
    {"1 GB", 1000000000},
    {"1kb", 1000},
    {"1024P", SIZE_MAX_BYTES},
};

static const char *const bad_sizes[] = {"",  "10x", "-1K",   "1.5",
                                        "K", "1K2", "1025P", "99999999999999999999"};

START_TEST(reads_durations)
{
    struct error error;
    int64_t ms = -1;

    ck_assert(duration_parse(durations[_i].text, &ms, &error));
    ck_assert_int_eq(ms, durations[_i].value);
}
END_TEST

START_TEST(refuses_and_quotes_bad_durations)
{
    struct error error;
    int64_t ms = 7;

    ck_assert(!duration_parse(bad_durations[_i], &ms, &error));
    ck_assert_ptr_nonnull(strstr(error.message, bad_durations[_i]));
    ck_assert_int_eq(ms, 7);
}
END_TEST

START_TEST(reads_back_formatted_durations)
{
    struct error error;

    for (int64_t ms = 0, back; ms <= DURATION_MAX; ms += ms / 50 + 1) {
        ck_assert(duration_parse(duration_format(ms).text, &back, &error));
        ck_assert_int_eq(back, ms);
    }
}
END_TEST

START_TEST(reads_sizes)
{
    struct error error;
    int64_t bytes = -1;

    ck_assert(size_parse(sizes[_i].text, &bytes, &error));
    ck_assert_int_eq(bytes, sizes[_i].value);
}
END_TEST

START_TEST(refuses_bad_sizes)
{
    struct error error;
    int64_t bytes;

    ck_assert(!size_parse(bad_sizes[_i], &bytes, &error));
}
END_TEST

START_TEST(reads_signals)
{
    static const char *const good[] = {"TERM", "SIGTERM", "term", "15"};
    static const char *const bad[] = {"", "0", "-1", "65", "SIG", "TERMINATE", "15x"};
    struct error error;
    int number;

    for (size_t i = 0; i < COUNT_OF(good); i++)
        ck_assert(signal_parse(good[i], &number, &error) && number == SIGTERM);
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        ck_assert_msg(!signal_parse(bad[i], &number, &error), "%s", bad[i]);
    for (int i = 1; i < NSIG; i++)
        ck_assert(signal_parse(signal_format(i).text, &number, &error) && number == i);
}
END_TEST

START_TEST(reads_cpu_lists)
{
    static const char *const bad[] = {"", "3-1", "1,", "1-", "-1", "a", "1 2", "1024"};
    struct error error;
    cpu_set_t cpus;

    ck_assert(cpus_parse("0-3, 8", &cpus, &error));
    ck_assert(CPU_COUNT(&cpus) == 5 && CPU_ISSET(3, &cpus) && CPU_ISSET(8, &cpus));
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        ck_assert_msg(!cpus_parse(bad[i], &cpus, &error), "%s", bad[i]);
}
END_TEST

static void expect_text(struct short_text actual, const char *expected)
{
    ck_assert_str_eq(actual.text, expected);
}

START_TEST(formats)
{
    expect_text(duration_format(0), "0s");
    expect_text(duration_format(250), "250ms");
    expect_text(duration_format(1500), "1.5s");
    expect_text(duration_format(5400000), "1h30m");
    expect_text(duration_format(UNBOUNDED), "none");
    expect_text(size_format(512), "512B");
    expect_text(size_format(1572864), "1.5MiB");
    expect_text(size_format(SIZE_MAX_BYTES), "1EiB");
    expect_text(time_format(1000000000042), "2001-09-09T01:46:40.042Z");
    expect_text(time_format(-1), "1969-12-31T23:59:59.999Z");
    expect_text(signal_format(SIGKILL), "SIGKILL");
}
END_TEST

int main(void)
{
    Suite *suite = suite_create("units");
    TCase *tests = tcase_create("units");

    tcase_add_loop_test(tests, reads_durations, 0, COUNT_OF(durations));
    tcase_add_loop_test(tests, refuses_and_quotes_bad_durations, 0, COUNT_OF(bad_durations));
    tcase_add_test(tests, reads_back_formatted_durations);
    tcase_add_loop_test(tests, reads_sizes, 0, COUNT_OF(sizes));
    tcase_add_loop_test(tests, refuses_bad_sizes, 0, COUNT_OF(bad_sizes));
    tcase_add_test(tests, reads_signals);
    tcase_add_test(tests, reads_cpu_lists);
    tcase_add_test(tests, formats);
    suite_add_tcase(suite, tests);
    return run_suite(suite);
}
