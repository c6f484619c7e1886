/* The engine's rules as short traces. Jobs are numbered from 1 as submitted. */
#include "daemon/engine/amend.h"
#include "daemon/engine/batches.h"
#include "daemon/engine/jobs.h"
#include "daemon/engine/loans.h"
#include "daemon/engine/stop.h"
#include "daemon/engine/task.h"
#include "daemon/engine/why.h"
#include "tests/unit/engine_rig.h"
#include "tests/unit/run.h"

#define ONE_WORKER "pools: {default: {max_size: 1, queue: priority}}\n"
#define EXPECT(text) ck_assert_str_eq(states(), text)
#define EXPECT_STARTS(text) ck_assert_str_eq(buffer_text(&starts), text)

static void apply(int64_t job, enum job_event event)
{
    ck_assert(jobs_apply_to(job, event, &(struct event_details){.reason = "asked"}));
    settle();
}

static const char *cause_of(int64_t id)
{
    AUTO_JOB struct job job = {0};
    struct explanation why = {0};
    ck_assert(store_job_load(engine->store, id, &job));
    why_explain(&job, ANY_USER, &why);
    explanation_free(&why);
    return why.cause;
}

static void limit_batch(int64_t limit, int64_t halt)
{
    amend_batch(store_batch_open(engine->store, engine->account.uid, "b", 1),
                (struct batch_rules){limit, .halt = halt});
}

START_TEST(jobs_that_one_end_frees_start_by_priority)
{
    open_rig(ONE_WORKER);
    submit("");
    submit("\"after\": [1], \"priority\": 1");
    submit("\"after\": [1], \"priority\": 9");
    submit("\"priority\": 5");
    finish(1, 0);
    finish(3, 0);
    finish(4, 0);
    EXPECT_STARTS("1 3 4 2 ");
}

START_TEST(jobs_that_fall_due_together_start_by_priority)
{
    open_rig(ONE_WORKER);
    submit("\"delay\": 60, \"priority\": 1");
    submit("\"delay\": 60, \"priority\": 9");
    advance(60000);
    EXPECT("waiting waiting");
    advance(1);
    EXPECT("queued running");
}

START_TEST(retries_back_off_and_run_out)
{
    open_rig(ONE_WORKER);
    submit("\"retries\": 2, \"retry_delay\": 10");
    finish(1, 1);
    ck_assert_str_eq(cause_of(1), "time");
    advance(10001);
    finish(1, 1);
    advance(10001);
    EXPECT("waiting");
    advance(10000);
    finish(1, 1);
    EXPECT("failed");
    EXPECT_STARTS("1 1 1 ");
}

START_TEST(a_failure_skips_dependants_and_a_retry_revives_them)
{
    open_rig(ONE_WORKER);
    submit("");
    submit("\"after\": [1]");
    submit("\"after\": [2], \"hold\": true");
    finish(1, 1);
    EXPECT("failed skipped skipped");
    apply(1, EVENT_RETRY);
    EXPECT("running waiting waiting");
    finish(1, 0);
    finish(2, 0);
    ck_assert_str_eq(cause_of(3), "held");
}

START_TEST(a_cancelled_job_runs_until_it_has_ended)
{
    open_rig(ONE_WORKER);
    submit("\"retries\": 5");
    submit("");
    apply(1, EVENT_CANCEL);
    EXPECT("running queued");
    ck_assert_int_eq(attempts[1].told, ENDING_CANCELLED);
    finish(1, 143);
    EXPECT("cancelled running");
}

START_TEST(a_dead_worker_loses_only_a_job_that_had_begun)
{
    open_rig(ONE_WORKER);
    submit("");
    kill_worker(1, RECOVERY_NOT_STARTED);
    ck_assert_str_eq(cause_of(1), "no-worker");
    advance(50);
    EXPECT("running");
    kill_worker(1, RECOVERY_ENDED);
    EXPECT("lost");
}

START_TEST(a_batch_keeps_to_its_limit_and_halts_exactly)
{
    open_rig("pools: {default: {max_size: 4}}\n");
    limit_batch(2, 1);
    for (int i = 0; i < 5; i++)
        submit("\"batch\": \"b\"");
    ck_assert_str_eq(cause_of(3), "batch-limit");
    finish(1, 0);
    EXPECT("succeeded running running waiting waiting");
    finish(2, 1);
    EXPECT("succeeded failed running cancelled cancelled");
}

START_TEST(a_restart_keeps_what_was_committed_and_adopts_what_runs)
{
    open_rig("pools: {default: {max_size: 2}}\n");
    for (int i = 0; i < 4; i++)
        submit("");
    offer_job("");
    close_engine();
    exit_job(1, 3);
    start_engine();
    EXPECT("failed running running queued");
    finish(2, 0);
    EXPECT_STARTS("1 2 3 4 ");
}

START_TEST(a_stop_interrupts_once_the_grace_is_over)
{
    open_rig("daemon: {stop_grace: 30s}\n" ONE_WORKER);
    submit("\"requeue\": true");
    submit("");
    stop_begin(PHASE_STOPPING);
    advance(29999);
    ck_assert_int_eq(attempts[1].told, ENDING_NATURAL);
    ck_assert_str_eq(cause_of(2), "stopping");
    advance(1);
    ck_assert(!settle());
    exit_job(1, 143);
    ck_assert(settle());
    EXPECT("queued queued");
}

START_TEST(a_waiting_job_lends_its_place)
{
    open_rig(ONE_WORKER);
    for (int i = 0; i < 3; i++)
        submit("");
    struct loan loan = {.job = 3};
    loan_begin(&loan, 1);
    settle();
    EXPECT("running queued running");
    finish(3, 0);
    loan_end(&loan);
    settle();
    EXPECT("running queued succeeded");
    ck_assert_int_eq(pools_find("default")->core.workers, 1);
}

/* A change to many jobs that takes long: its first step releases job `first`, and each further one
 * uses up a turn's slice, until the test withdraws it. */
static int64_t first;

static bool step_slowly(struct task *task)
{
    (void)task;
    if (first)
        jobs_apply_to(first, EVENT_RELEASE, NULL);
    first = 0;
    elapsed_ms += 5;
    return true;
}

static void release_slowly(struct task *task, int64_t job)
{
    first = job;
    *task = (struct task){.step = step_slowly};
    task_start(task);
    turn();
}

START_TEST(a_priority_pool_waits_a_while_for_the_task_that_frees_its_jobs)
{
    struct task task;
    open_rig("pools: {default: {max_size: 1}, other: {max_size: 1}}\n");
    submit("\"hold\": true");
    submit("\"delay\": 0.1, \"pool\": \"other\"");
    release_slowly(&task, 1);
    ck_assert_str_eq(cause_of(1), "queue");
    while (elapsed_ms < 1900)
        turn();
    EXPECT("queued running");
    while (elapsed_ms < 2100)
        turn();
    EXPECT("running running");
    task_withdraw(&task);
}

START_TEST(that_wait_holds_up_no_new_job_and_loses_no_loan)
{
    struct task task;
    open_rig("pools: {default: {max_size: 2}}\n");
    submit("");
    submit("\"hold\": true");
    submit("\"after\": [2]");
    struct loan loan = {.job = 3};
    loan_begin(&loan, 1);
    release_slowly(&task, 2);
    offer_job("");
    while (elapsed_ms < 100)
        turn();
    EXPECT("running queued waiting running");
    task_withdraw(&task);
    advance(100);
    EXPECT("running running waiting running");
    loan_end(&loan);
}

START_TEST(a_worker_that_dies_as_it_is_retired_is_counted_out_once)
{
    open_rig("pools: {default: {max_size: 2}}\n");
    submit("");
    submit("");
    const struct executor_setup setup = attempts[1].executor->setup;
    finish(1, 0);
    finish(2, 0);
    setup.events->gone(setup.owner, NULL);
    struct pool *pool = &pools_find("default")->core;
    pool_retire_idle(pool);
    settle();
    ck_assert_int_eq(pool->workers, 0);
}

START_TEST(a_request_in_between_does_not_change_which_job_starts)
{
    open_rig(ONE_WORKER);
    submit("");
    submit("\"priority\": 1");
    submit("\"after\": [1], \"priority\": 9");
    exit_job(1, 0);
    engine_catch_up();
    EXPECT("succeeded queued running");
}

START_TEST(a_schedule_never_overlaps_itself)
{
    open_rig("schedules: {tick: {every: 1m, initial_delay: 1m, command: 'true'}}\n");
    EXPECT("");
    advance(60001);
    advance(60000);
    EXPECT("running");
    finish(1, 0);
    advance(60000);
    EXPECT("succeeded running");
}

START_TEST(old_jobs_are_pruned_unless_they_have_dependants)
{
    open_rig("daemon: {retain: 1m}\n");
    submit("");
    finish(1, 0);
    submit("");
    submit("\"after\": [2], \"hold\": true");
    finish(2, 0);
    advance(59000);
    EXPECT("succeeded succeeded waiting");
    advance(10000);
    EXPECT("pruned succeeded waiting");
}

int main(void)
{
    Suite *suite = suite_create("engine");
    TCase *tests = tcase_create("traces");

    tcase_add_checked_fixture(tests, NULL, close_rig);
    tcase_add_test(tests, jobs_that_one_end_frees_start_by_priority);
    tcase_add_test(tests, jobs_that_fall_due_together_start_by_priority);
    tcase_add_test(tests, retries_back_off_and_run_out);
    tcase_add_test(tests, a_failure_skips_dependants_and_a_retry_revives_them);
    tcase_add_test(tests, a_cancelled_job_runs_until_it_has_ended);
    tcase_add_test(tests, a_dead_worker_loses_only_a_job_that_had_begun);
    tcase_add_test(tests, a_batch_keeps_to_its_limit_and_halts_exactly);
    tcase_add_test(tests, a_restart_keeps_what_was_committed_and_adopts_what_runs);
    tcase_add_test(tests, a_stop_interrupts_once_the_grace_is_over);
    tcase_add_test(tests, a_waiting_job_lends_its_place);
    tcase_add_test(tests, a_priority_pool_waits_a_while_for_the_task_that_frees_its_jobs);
    tcase_add_test(tests, that_wait_holds_up_no_new_job_and_loses_no_loan);
    tcase_add_test(tests, a_worker_that_dies_as_it_is_retired_is_counted_out_once);
    tcase_add_test(tests, a_request_in_between_does_not_change_which_job_starts);
    tcase_add_test(tests, a_schedule_never_overlaps_itself);
    tcase_add_test(tests, old_jobs_are_pruned_unless_they_have_dependants);
    suite_add_tcase(suite, tests);
    return run_suite(suite);
}
