/* What the JDK's traces cannot show: keep-alive, and the rules that are poold's own. */
#include "tests/unit/pool_rig.h"

#define KEEP_ALIVE 100

static struct rig rig;
static struct pool *const pool = &rig.pool;

#define OPEN(core, max, room, ...)                                                                 \
    rig_open(&rig, (struct pool_rules){core, max, KEEP_ALIVE, room, __VA_ARGS__})
#define EXPECT(text) ck_assert_str_eq(rig_picture(&rig), text)
#define SUBMIT(priority, verdict) ck_assert_int_eq(rig_submit(&rig, priority), VERDICT_##verdict)

static void accept_jobs(int count)
{
    while (count-- > 0)
        SUBMIT(0, ACCEPTED);
}

static void accept_for_later(void)
{
    ck_assert_int_eq(rig_offer(&rig, (struct offer){.later = true}), VERDICT_ACCEPTED);
    pool->waiting++;
}

static void arrive(int64_t job)
{
    rig_arrive(&rig, (struct ticket){job, .priority = 0});
}

static void close_rig(void)
{
    rig_close(&rig);
}

START_TEST(keep_alive_retires_each_surplus_worker_on_time)
{
    OPEN(1, 3, 0, .policy = POLICY_ABORT);
    accept_jobs(3);
    ck_assert_int_eq(pool_deadline(pool), POOL_NEVER);
    rig_finish(&rig, 1);
    rig_advance(&rig, 30);
    rig_finish(&rig, 2);
    rig_finish(&rig, 3);
    rig_advance(&rig, KEEP_ALIVE - 31);
    EXPECT("- - - |");
    rig_advance(&rig, 1);
    EXPECT("- - |");
    rig_advance(&rig, 30);
    EXPECT("- |");
    ck_assert_int_eq(pool_deadline(pool), POOL_NEVER);
}

START_TEST(core_timeout_retires_the_last_worker)
{
    OPEN(2, 2, 0, .core_timeout = true);
    rig_prestart(&rig);
    rig_advance(&rig, KEEP_ALIVE);
    EXPECT("|");
    accept_jobs(1);
    EXPECT("1 |");
}

START_TEST(lowering_core_retires_nobody_at_once)
{
    OPEN(3, 3, 0, .policy = POLICY_ABORT);
    rig_prestart(&rig);
    rig_advance(&rig, 10 * KEEP_ALIVE);
    rig_resize(&rig, 1, 3);
    rig_advance(&rig, KEEP_ALIVE - 1);
    EXPECT("- - - |");
    rig_advance(&rig, 1);
    EXPECT("- |");
}

START_TEST(a_trickle_of_jobs_lets_the_surplus_retire)
{
    OPEN(1, 3, 0, .policy = POLICY_ABORT);
    accept_jobs(3);
    for (int job = 1; job <= 3; job++)
        rig_finish(&rig, job);
    for (int round = 0; round < 10; round++) {
        accept_jobs(1);
        ck_assert_uint_eq(rig_worker_of(&rig, rig.last_job)->slot, 3);
        rig_finish(&rig, rig.last_job);
        rig_advance(&rig, KEEP_ALIVE / 10);
    }
    EXPECT("- |");
}

START_TEST(a_cancelled_job_frees_its_place)
{
    OPEN(1, 1, 1, .policy = POLICY_ABORT);
    accept_jobs(2);
    SUBMIT(0, REJECTED);
    ck_assert(dispatcher_remove(pool->dispatcher, (struct ticket){2, .priority = 0}));
    accept_jobs(1);
    EXPECT("1 | 4");
}

START_TEST(eager_grows_before_it_queues)
{
    OPEN(1, 2, UNBOUNDED, .eager = true);
    accept_jobs(5);
    EXPECT("1 2 | 3 4 5");
    rig_resize(&rig, 1, 4);
    EXPECT("1 2 3 4 | 5");
}

START_TEST(block_changes_nothing_until_there_is_room)
{
    OPEN(1, 1, 1, .policy = POLICY_BLOCK);
    accept_jobs(2);
    SUBMIT(0, BLOCKED);
    EXPECT("1 | 2");
    ck_assert_int_eq(pool->counters.rejected, 0);
    rig_finish(&rig, 1);
    accept_jobs(1);
    rig_shut_down(&rig, SHUTDOWN_ORDERLY);
    SUBMIT(0, REJECTED);
}

START_TEST(eviction_takes_the_oldest_of_the_lowest_priority)
{
    OPEN(1, 1, 3, .policy = POLICY_DISCARD_OLDEST);
    accept_jobs(1);
    SUBMIT(5, ACCEPTED);
    SUBMIT(1, ACCEPTED);
    SUBMIT(1, ACCEPTED);
    SUBMIT(0, DISCARDED);
    EXPECT("1 | 2 3 4");
    SUBMIT(1, ACCEPTED);
    ck_assert_int_eq(rig.evicted, 3);
    SUBMIT(5, ACCEPTED);
    EXPECT("1 | 2 7 6");
    ck_assert_int_eq(pool->counters.discarded, 3);
}

START_TEST(a_shrunken_queue_keeps_its_jobs)
{
    OPEN(1, 1, 3, .policy = POLICY_ABORT);
    accept_jobs(4);
    struct pool_rules rules = pool->rules;
    rules.capacity = 2;
    rules.policy = POLICY_DISCARD;
    pool_configure(pool, &rules, rig.now);
    EXPECT("1 | 2 3 4");
    rig_finish(&rig, 1);
    SUBMIT(0, DISCARDED);
    rig_finish(&rig, 2);
    accept_jobs(1);
    EXPECT("3 | 4 6");
}

START_TEST(a_pool_grows_to_take_what_is_over_capacity)
{
    OPEN(1, 2, 4, .policy = POLICY_ABORT);
    accept_jobs(5);
    struct pool_rules rules = pool->rules;
    rules.capacity = 2;
    pool_configure(pool, &rules, rig.now);
    rig_dispatch(&rig);
    EXPECT("1 2 | 3 4 5");
    rig_resize(&rig, 1, 5);
    EXPECT("1 2 3 | 4 5");
}

START_TEST(a_failed_start_is_retried_with_backoff)
{
    OPEN(1, 1, 0, .policy = POLICY_ABORT);
    rig.spawning_fails = true;
    accept_jobs(1);
    EXPECT("| 1");
    const int64_t first = pool_deadline(pool) - rig.now;
    rig_advance(&rig, first);
    ck_assert_int_gt(pool_deadline(pool) - rig.now, first);
    rig_advance(&rig, 60000);
    ck_assert_int_lt(rig.spawns_tried, 25);
    rig.spawning_fails = false;
    rig_advance(&rig, 5000);
    EXPECT("1 |");
}

START_TEST(a_dead_worker_is_replaced_for_work_or_core)
{
    OPEN(1, 2, 1, .policy = POLICY_ABORT);
    accept_jobs(3);
    rig_kill(&rig, rig_worker_of(&rig, 3), true);
    EXPECT("1 2 |");
    rig_kill(&rig, rig_worker_of(&rig, 2), true);
    EXPECT("1 |");
    rig_kill(&rig, rig_worker_of(&rig, 1), true);
    EXPECT("- |");
}

START_TEST(a_paused_pool_queues_and_then_refuses)
{
    OPEN(2, 2, 1, .policy = POLICY_CALLER_RUNS);
    rig_prestart(&rig);
    rig_pause(&rig, true);
    accept_jobs(1);
    SUBMIT(0, REJECTED);
    EXPECT("- - | 1");
    ck_assert_int_eq(pool_state(pool), POOL_PAUSED);
    rig_pause(&rig, false);
    EXPECT("- 1 |");
}

START_TEST(a_late_job_is_neither_refused_nor_evicted)
{
    OPEN(1, 2, 1, .policy = POLICY_DISCARD_OLDEST);
    for (int job = 1; job <= 4; job++)
        accept_for_later();
    for (int job = 1; job <= 4; job++)
        arrive(job);
    EXPECT("1 2 | 3 4");
    SUBMIT(0, DISCARDED);
    EXPECT("1 2 | 3 4");
}

START_TEST(a_shut_down_pool_runs_its_late_jobs_and_can_reopen)
{
    OPEN(1, 1, 1, .policy = POLICY_ABORT);
    accept_for_later();
    rig_shut_down(&rig, SHUTDOWN_ORDERLY);
    ck_assert_int_eq(rig_offer(&rig, (struct offer){.later = true}), VERDICT_REJECTED);
    ck_assert_int_eq(pool_state(pool), POOL_SHUTDOWN);
    arrive(1);
    rig_finish(&rig, 1);
    ck_assert_int_eq(pool_state(pool), POOL_TERMINATED);
    rig_shut_down(&rig, SHUTDOWN_NONE);
    accept_jobs(1);
    EXPECT("3 |");
}

START_TEST(a_resumed_pool_uses_its_idle_worker_first)
{
    OPEN(2, 2, UNBOUNDED, .policy = POLICY_ABORT);
    accept_jobs(1);
    rig_finish(&rig, 1);
    rig_pause(&rig, true);
    accept_jobs(1);
    rig_pause(&rig, false);
    EXPECT("2 |");
}

#define WHY(job, reason)                                                                           \
    ck_assert_int_eq(pool_why(pool, (struct ticket){job, .priority = 0}), reason)

START_TEST(the_pool_says_why_a_job_waits)
{
    OPEN(1, 2, 2, .policy = POLICY_ABORT);
    accept_jobs(2);
    WHY(2, WAIT_CORE_SIZE);
    accept_jobs(2);
    WHY(2, WAIT_MAX_SIZE);
    rig_pause(&rig, true);
    WHY(2, WAIT_PAUSED);
    pool->frozen = WAIT_STOPPING;
    WHY(2, WAIT_STOPPING);
    pool->frozen = WAIT_NONE;
    rig.spawning_fails = true;
    rig_pause(&rig, false);
    rig_kill(&rig, rig_worker_of(&rig, 1), true);
    WHY(2, WAIT_NO_WORKER);
}

static enum wait_reason refuse_one(void *refused, int64_t job)
{
    return job == *(const int64_t *)refused ? WAIT_BULK_CHANGE : WAIT_NONE;
}

START_TEST(no_queued_job_passes_one_that_the_gate_keeps_back)
{
    int64_t refused = 2;
    OPEN(1, 1, UNBOUNDED, .policy = POLICY_ABORT);
    pool->gate = (struct gate){refuse_one, &refused};
    accept_jobs(3);
    rig_finish(&rig, 1);
    EXPECT("- | 2 3");
    WHY(2, WAIT_BULK_CHANGE);
    WHY(3, WAIT_BULK_CHANGE);
    refused = 0;
    WHY(2, WAIT_NONE);
    rig_dispatch(&rig);
    EXPECT("2 | 3");
}

int main(void)
{
    Suite *suite = suite_create("pool_rules");
    TCase *tests = tcase_create("traces");

    tcase_add_checked_fixture(tests, NULL, close_rig);
    tcase_add_test(tests, keep_alive_retires_each_surplus_worker_on_time);
    tcase_add_test(tests, core_timeout_retires_the_last_worker);
    tcase_add_test(tests, lowering_core_retires_nobody_at_once);
    tcase_add_test(tests, a_trickle_of_jobs_lets_the_surplus_retire);
    tcase_add_test(tests, a_cancelled_job_frees_its_place);
    tcase_add_test(tests, eager_grows_before_it_queues);
    tcase_add_test(tests, block_changes_nothing_until_there_is_room);
    tcase_add_test(tests, eviction_takes_the_oldest_of_the_lowest_priority);
    tcase_add_test(tests, a_shrunken_queue_keeps_its_jobs);
    tcase_add_test(tests, a_pool_grows_to_take_what_is_over_capacity);
    tcase_add_test(tests, a_failed_start_is_retried_with_backoff);
    tcase_add_test(tests, a_dead_worker_is_replaced_for_work_or_core);
    tcase_add_test(tests, a_paused_pool_queues_and_then_refuses);
    tcase_add_test(tests, a_late_job_is_neither_refused_nor_evicted);
    tcase_add_test(tests, a_shut_down_pool_runs_its_late_jobs_and_can_reopen);
    tcase_add_test(tests, a_resumed_pool_uses_its_idle_worker_first);
    tcase_add_test(tests, the_pool_says_why_a_job_waits);
    tcase_add_test(tests, no_queued_job_passes_one_that_the_gate_keeps_back);
    suite_add_tcase(suite, tests);
    return run_suite(suite);
}
