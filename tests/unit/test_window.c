#include "daemon/core/dispatcher.h"
#include "daemon/core/window.h"
#include "tests/unit/run.h"

static struct pace after_many(int64_t took)
{
    struct pace pace = PACE_UNKNOWN;

    for (int i = 0; i < 100; i++)
        pace_note_end(&pace, took, 0);
    return pace;
}

static const struct {
    int64_t job_time, workers;
    double flush_time;
    int64_t size;
} sizes[] = {
    {1, 2, 0.1, 62}, {1, 2, 5, 64},  {0, 1, 0, 64},    {10, 1, 0.1, 4},   {30, 2, 0.1, 0},
    {100, 2, 5, 2},  {300, 2, 5, 0}, {1000, 64, 5, 0}, {1000, 2, 500, 0}, {1, 4096, 5, 64},
};

START_TEST(the_size_follows_jobs_against_flushes)
{
    ck_assert_int_eq(
        window_size(after_many(sizes[_i].job_time), sizes[_i].workers, sizes[_i].flush_time, 0),
        sizes[_i].size);
}

START_TEST(it_is_empty_at_first_after_a_long_job_and_after_a_lapse)
{
    struct pace pace = after_many(1);

    ck_assert_int_eq(window_size(PACE_UNKNOWN, 2, 5, 0), 0);
    ck_assert_int_gt(window_size(pace, 2, 0.1, WINDOW_LAPSE - 1), 0);
    ck_assert_int_eq(window_size(pace, 2, 0.1, WINDOW_LAPSE), 0);
    pace_note_end(&pace, 3600000, 0);
    ck_assert_int_eq(window_size(pace, 2, 0.1, 0), 0);
}

static enum wait_reason stop_job_5(void *context, int64_t job)
{
    (void)context;
    return job == 5 ? WAIT_BULK_CHANGE : WAIT_NONE;
}

START_TEST(nothing_is_foreseen_past_an_expected_job_or_the_gate)
{
    struct dispatcher *queue = dispatcher_new(NULL);
    const struct gate gate = {stop_job_5, NULL};
    const struct ticket first = {.id = 1}, expected = {.id = 2}, third = {.id = 3};

    for (int64_t id = 1; id <= 7; id += 2)
        dispatcher_add(queue, (struct ticket){.id = id}, NULL, true);
    dispatcher_expect(queue, expected);
    ck_assert(dispatcher_is_certain(queue, gate, first));
    ck_assert(!dispatcher_is_certain(queue, gate, third));
    dispatcher_stop_expecting(queue, expected);
    ck_assert(dispatcher_is_certain(queue, gate, third));
    ck_assert(!dispatcher_is_certain(queue, gate, (struct ticket){.id = 5}));
    dispatcher_free(queue);
}

int main(void)
{
    Suite *suite = suite_create("window");
    TCase *tests = tcase_create("rules");

    tcase_add_loop_test(tests, the_size_follows_jobs_against_flushes, 0,
                        sizeof sizes / sizeof *sizes);
    tcase_add_test(tests, it_is_empty_at_first_after_a_long_job_and_after_a_lapse);
    tcase_add_test(tests, nothing_is_foreseen_past_an_expected_job_or_the_gate);
    suite_add_tcase(suite, tests);
    return run_suite(suite);
}
