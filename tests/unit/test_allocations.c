/* Pools whose workers take long to start and last a limited time, and what Slurm says of those. */
#include "daemon/backend/slurm/listing.h"
#include "tests/unit/pool_rig.h"
#include "tests/unit/random.h"

#define KEEP_ALIVE 100
#define SPAN 1000
#define JOBS_MOST 4096

static struct rig rig;
static struct pool *const pool = &rig.pool;
static int64_t timeouts[JOBS_MOST];

#define EXPECT(text) ck_assert_str_eq(rig_picture(&rig), text)

static int64_t timeout_of(__attribute__((unused)) void *context, int64_t job)
{
    return timeouts[job];
}

static void open_pool(int64_t core, int64_t most, int64_t capacity)
{
    rig_open(&rig, (struct pool_rules){core, most, KEEP_ALIVE, capacity, .allocates = true});
    pool->timeout_of = timeout_of;
}

static void close_rig(void)
{
    rig_close(&rig);
}

static enum verdict submit(int64_t timeout)
{
    timeouts[rig.last_job + 1] = timeout;
    return rig_submit(&rig, 0);
}

static void get_ready(int slot)
{
    pool_worker_ready(pool, rig.workers[slot], rig.now + SPAN, SPAN, rig.now);
    rig_dispatch(&rig);
}

START_TEST(jobs_stay_queued_for_the_first_worker_that_is_ready)
{
    open_pool(3, 3, UNBOUNDED);
    submit(0);
    submit(0);
    EXPECT("? ? | 1 2");
    ck_assert_int_eq(pool_why(pool, rig_head(&rig)), WAIT_ALLOCATION);
    rig_advance(&rig, 5L * KEEP_ALIVE);
    get_ready(2);
    rig_finish(&rig, 1);
    EXPECT("? 2 |");
    rig_finish(&rig, 2);
    submit(0);
    EXPECT("? 3 |");
}
END_TEST

START_TEST(a_starting_worker_is_a_place_for_a_job)
{
    open_pool(1, 2, 1);
    for (int i = 0; i < 2; i++)
        ck_assert_int_eq(submit(0), VERDICT_ACCEPTED);
    EXPECT("? | 1 2");
    ck_assert_int_eq(submit(0), VERDICT_ACCEPTED);
    ck_assert_int_eq(submit(0), VERDICT_REJECTED);
    EXPECT("? ? | 1 2 3");
}
END_TEST

START_TEST(prestarted_workers_leave_room_in_any_queue)
{
    open_pool(2, 2, _i ? UNBOUNDED : 0);
    rig_prestart(&rig);
    for (int i = 0; i < 2; i++)
        ck_assert_int_eq(submit(0), VERDICT_ACCEPTED);
    ck_assert_int_eq(submit(0), _i ? VERDICT_ACCEPTED : VERDICT_REJECTED);
}
END_TEST

START_TEST(a_surplus_worker_goes_whether_it_has_started_or_not)
{
    open_pool(0, 2, 0);
    submit(0);
    submit(0);
    rig_advance(&rig, 2L * KEEP_ALIVE);
    get_ready(1);
    rig_finish(&rig, 1);
    rig_advance(&rig, 0);
    EXPECT("2 |");
    rig_finish(&rig, 2);
    rig_advance(&rig, KEEP_ALIVE);
    EXPECT("|");
}
END_TEST

START_TEST(one_worker_makes_way_for_a_long_job_and_short_ones_pass)
{
    open_pool(2, 2, UNBOUNDED);
    rig_prestart(&rig);
    get_ready(1);
    rig_advance(&rig, 100);
    get_ready(2);
    rig_advance(&rig, 500);
    submit(600);
    EXPECT("? - | 1");
    submit(400);
    EXPECT("? 2 | 1");
    submit(600);
    rig_finish(&rig, 2);
    EXPECT("? ? | 1 3");
    get_ready(2);
    EXPECT("? 1 | 3");
}
END_TEST

START_TEST(a_job_that_no_worker_could_outlast_does_not_wait_for_ever)
{
    open_pool(1, 1, UNBOUNDED);
    submit(SPAN + 1);
    get_ready(1);
    EXPECT("1 |");
}
END_TEST

START_TEST(a_pool_that_shuts_down_keeps_the_workers_that_its_queue_waits_for)
{
    open_pool(2, 2, UNBOUNDED);
    submit(0);
    submit(0);
    rig_shut_down(&rig, SHUTDOWN_ORDERLY);
    get_ready(1);
    rig_finish(&rig, 1);
    EXPECT("2 |");
    ck_assert_int_eq(rig.spawns_tried, 2);
}
END_TEST

START_TEST(after_a_refusal_one_worker_is_tried_at_a_time)
{
    open_pool(4, 4, UNBOUNDED);
    pool_set_refused(pool, true, rig.now);
    for (int i = 0; i < 4; i++)
        submit(0);
    rig_advance(&rig, 50);
    EXPECT("? | 1 2 3 4");
    pool_set_refused(pool, false, rig.now);
    rig_dispatch(&rig);
    EXPECT("? ? ? ? | 1 2 3 4");
}
END_TEST

static void check_start(struct rig *started, int64_t job)
{
    const struct pool_worker *worker = rig_worker_of(started, job);
    REQUIRE(!worker->starting && started->now + timeouts[job] <= worker->ends_at);
}

static void act_on(int slot)
{
    if (rig.workers[slot] && rig.workers[slot]->starting)
        get_ready(slot);
    else if (rig.workers[slot] && rig.workers[slot]->job)
        rig_finish(&rig, rig.workers[slot]->job);
}

START_TEST(every_job_runs_and_none_where_time_is_short)
{
    uint64_t seed = (uint64_t)_i;
    const int64_t most = 1 + random_below(&seed, 4);
    int64_t accepted = 0;
    open_pool(random_below(&seed, most + 1), most, _i % 2 ? UNBOUNDED : random_below(&seed, 3));
    rig.on_run = check_start;
    for (int step = 0; step < 1000; step++) {
        const int slot = 1 + (int)random_below(&seed, most);
        const int64_t choice = random_below(&seed, 10);
        if (choice < 3)
            accepted += submit(random_below(&seed, SPAN + 1)) == VERDICT_ACCEPTED;
        else if (choice < 5)
            rig_advance(&rig, random_below(&seed, SPAN / 3));
        else if (choice == 5 && rig.workers[slot] && !rig.workers[slot]->job)
            rig_kill(&rig, rig.workers[slot], false);
        else
            act_on(slot);
    }
    for (int round = 0; round < JOBS_MOST && pool->counters.completed < accepted; round++) {
        rig_advance(&rig, 10);
        for (int slot = 1; slot <= most; slot++)
            act_on(slot);
    }
    ck_assert_int_eq(pool->counters.completed, accepted);
}
END_TEST

START_TEST(time_left_is_read)
{
    ck_assert_int_eq(listing_read_time_left("0:59"), 59000);
    ck_assert_int_eq(listing_read_time_left("1:00:01"), 3601000);
    ck_assert_int_eq(listing_read_time_left("2-00:01:00"), (2 * 86400 + 60) * 1000L);
    ck_assert_int_eq(listing_read_time_left("INVALID"), 0);
    ck_assert_int_eq(listing_read_time_left("UNLIMITED"), UNBOUNDED);
}
END_TEST

START_TEST(only_a_known_refusal_is_final)
{
    static const struct {
        const char *message;
        enum refusal refusal;
    } cases[] = {
        {"QOSGrpSubmitJobsLimit\nJob violates accounting/QOS policy", REFUSAL_PASSING},
        {"AssocGrpSubmitJobsLimit", REFUSAL_PASSING},
        {"QOSMaxSubmitJobPerUserLimit", REFUSAL_PASSING},
        {"Required partition not available (inactive or drain)", REFUSAL_PASSING},
        {"System submissions disabled", REFUSAL_PASSING},
        {"Invalid user id", REFUSAL_PASSING},
        {"what a site's own filter says", REFUSAL_PASSING},
        {"QOSMaxWallDurationPerJobLimit\nJob violates accounting/QOS policy", REFUSAL_FINAL},
        {"Invalid partition name specified", REFUSAL_FINAL},
        {"Requested node configuration is not available", REFUSAL_FINAL},
        {"Socket timed out on send/recv operation", REFUSAL_UNSURE},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        ck_assert_msg(listing_judge_refusal(1, cases[i].message) == cases[i].refusal, "%s",
                      cases[i].message);
}
END_TEST

int main(void)
{
    Suite *suite = suite_create("allocations");
    TCase *rules = tcase_create("rules"), *words = tcase_create("words");

    tcase_add_checked_fixture(rules, NULL, close_rig);
    tcase_add_test(rules, jobs_stay_queued_for_the_first_worker_that_is_ready);
    tcase_add_test(rules, a_starting_worker_is_a_place_for_a_job);
    tcase_add_loop_test(rules, prestarted_workers_leave_room_in_any_queue, 0, 2);
    tcase_add_test(rules, a_surplus_worker_goes_whether_it_has_started_or_not);
    tcase_add_test(rules, one_worker_makes_way_for_a_long_job_and_short_ones_pass);
    tcase_add_test(rules, a_job_that_no_worker_could_outlast_does_not_wait_for_ever);
    tcase_add_test(rules, a_pool_that_shuts_down_keeps_the_workers_that_its_queue_waits_for);
    tcase_add_test(rules, after_a_refusal_one_worker_is_tried_at_a_time);
    tcase_add_loop_test(rules, every_job_runs_and_none_where_time_is_short, 0, 40);
    tcase_add_test(words, time_left_is_read);
    tcase_add_test(words, only_a_known_refusal_is_final);
    suite_add_tcase(suite, rules);
    suite_add_tcase(suite, words);
    return run_suite(suite);
}
