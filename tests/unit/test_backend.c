#include <sys/resource.h>

#include "tests/unit/backend_rig.h"
#include "tests/unit/run.h"

/* It has a file only if the job went on for a while after it began to print. */
static const char *short_output(void)
{
    return outcome.output_length ? outcome.output : scratch_read("logs/0/1.1.out");
}

START_TEST(a_job_runs_with_the_pools_settings)
{
    set_pool("worker.nice", "19");
    set_pool("worker.io_class", "idle");
    set_pool("worker.limits.nofile", "77");
    set_pool("worker.limits.cpu", "1500ms");
    set_pool("worker.env", "A=pool");
    env_add(&spec.base_env, "B", "base");
    env_add(&spec.env, "A", "job");
    env_add(&spec.env, "POOLD_JOB_ID", "forged");
    start("ls /proc/$$/fd; echo $(nice; ionice; ulimit -n; ulimit -t) $A $B $POOLD_JOB_ID "
          "$POOLD_POOL $POOLD_WORKER $POOLD_SOCKET; xargs -0 </proc/$PPID/cmdline;"
          "exec grep -E 'Sig(Blk|Ign)' /proc/self/status");
    expect_end(ENDING_NATURAL, 0);
    ck_assert_str_eq(short_output(),
                     "0\n1\n2\n19 idle 77 2 pool base 1 build 3 /the/socket\npoold-worker build 3\n"
                     "SigBlk:\t0000000000000000\nSigIgn:\t0000000000000000\n");
    set_pool("worker.cpus", "1023");
    start("true");
    expect_end(ENDING_NOT_RUN, -1);
    ASSERT_CONTAINS(outcome.reason, "worker.cpus");
}

START_TEST(a_stopped_worker_does_not_block_a_large_job)
{
    memset(buffer_reserve(&spec.input, 1 << 20), 'x', 1 << 20);
    buffer_commit(&spec.input, 1 << 20);
    process_signal(worker, SIGSTOP);
    start("wc -c");
    process_signal(worker, SIGCONT);
    expect_end(ENDING_NATURAL, 0);
    ck_assert_str_eq(short_output(), "1048576\n");
}

START_TEST(hooks_surround_the_job)
{
    env_add(&spec.env, "SECRET", "1");
    set_pool("hooks.before", "echo first; test -e gate || { printf 'no gate\\n\\n' >&2; exit 2; }");
    set_pool("hooks.after", "echo $POOLD_STATE $POOLD_EXIT_CODE $SECRET >>seen; exit 9");
    start("echo ran");
    expect_end(ENDING_NOT_RUN, -1);
    ASSERT_CONTAINS(outcome.reason, "before hook failed with exit code 2: no gate");
    open_gate();
    start("true");
    expect_end(ENDING_NATURAL, 0);
    ck_assert_str_eq(scratch_read("seen"), "failed\nsucceeded 0\n");
    ck_assert_int_eq(access("logs", F_OK), -1);
    set_pool("hooks.before", "exec sleep 99");
    start("echo ran");
    backend->stop(executor, ENDING_INTERRUPTED);
    expect_end(ENDING_INTERRUPTED, -1);
    set_pool("hooks.timeout", "20ms");
    start("echo ran");
    expect_end(ENDING_NOT_RUN, -1);
    ASSERT_CONTAINS(outcome.reason, "timed out");
}

START_TEST(an_adopted_worker_takes_a_stop_and_more_work)
{
    start("echo $$ >pid; exec sleep 99");
    scratch_pid("pid");
    ck_assert_int_eq(recover(), RECOVERY_ALIVE);
    ck_assert_int_eq(backend->pid(executor), worker);
    backend->stop(executor, ENDING_CANCELLED);
    expect_end(ENDING_CANCELLED, -1);
    start("exit 5");
    expect_end(ENDING_NATURAL, 5);
}

START_TEST(a_result_reached_without_a_daemon_is_found)
{
    start(GATE "; exit 6");
    release();
    open_gate();
    WAIT_UNTIL(process_start_ticks(worker) == 0);
    ck_assert_int_eq(recover(), RECOVERY_ENDED);
    check_end(ENDING_NATURAL, 6);
    claim.same_boot = false;
    ck_assert_int_eq(recover(), RECOVERY_ENDED);
    check_end(ENDING_NATURAL, 6);
}

START_TEST(an_attempt_that_the_worker_never_got_did_not_start)
{
    start("true");
    expect_end(ENDING_NATURAL, 0);
    claim.job++;
    process_signal(worker, SIGSTOP);
    ck_assert_int_eq(recover(), RECOVERY_ALIVE);
    process_signal(worker, SIGCONT);
    ck_assert_int_eq(next_event(), EVENT_GONE);
    ck_assert_int_eq(recover(), RECOVERY_NOT_STARTED);

    claim.same_boot = false;
    ck_assert_int_eq(recover(), RECOVERY_ENDED);
    check_end(ENDING_LOST, -1);
    claim.same_boot = true;
    ck_assert_int_eq(truncate("workers/9", 10), 0);
    ck_assert_int_eq(recover(), RECOVERY_ENDED);
    ASSERT_CONTAINS(outcome.reason, "damaged");
}

START_TEST(a_dead_workers_job_is_killed_and_lost)
{
    start("echo hi; setsid sleep 99 & echo $! >pid; wait");
    pid_t survivor = scratch_pid("pid");
    WAIT_UNTIL(*scratch_read("logs/0/1.1.out"));
    process_signal(worker, SIGKILL);
    ck_assert_int_eq(next_event(), EVENT_GONE);
    ck_assert_int_eq(verdict(), RECOVERY_ENDED);
    check_end(ENDING_LOST, -1);
    ck_assert_int_eq(outcome.streams[STREAM_STDOUT].kept, 3);
    WAIT_UNTIL(process_start_ticks(survivor) == 0);
}

/* During an exec, a process shows no environment. */
static bool is_sleeping(pid_t pid)
{
    AUTO_FREE char *path = xasprintf("/proc/%d/stat", pid);

    return strstr(scratch_read(path), "(sleep) S");
}

START_TEST(a_leaderless_session_is_killed_only_if_it_carries_the_job_id)
{
    start(_i ? "trap '' TERM; sh -c 'echo $$ >pid; exec sleep 99' & echo $$ >leader"
             : "trap '' TERM; env -i sh -c 'echo $$ >pid; exec sleep 99' & echo $$ >leader");
    pid_t member = scratch_pid("pid"), leader = scratch_pid("leader");
    WAIT_UNTIL(!process_signal(leader, 0) && is_sleeping(member));
    process_signal(worker, SIGKILL);
    ck_assert_int_eq(verdict(), RECOVERY_ENDED);
    if (_i == 0)
        ck_assert(process_start_ticks(member) && process_signal(member, SIGKILL));
    WAIT_UNTIL(process_start_ticks(member) == 0);
}

START_TEST(a_death_in_the_after_hook_keeps_the_result)
{
    set_pool("hooks.after", "echo $$ >pid; exec sleep 99");
    start("exit 7");
    pid_t hook = scratch_pid("pid");
    process_signal(worker, SIGKILL);
    ck_assert_int_eq(verdict(), RECOVERY_ENDED);
    check_end(ENDING_NATURAL, 7);
    WAIT_UNTIL(process_start_ticks(hook) == 0);
}

START_TEST(running_out_of_descriptors_is_no_verdict)
{
    struct rlimit limit;

    start("exit 8");
    release();
    WAIT_UNTIL(process_start_ticks(worker) == 0);
    getrlimit(RLIMIT_NOFILE, &limit);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, limit.rlim_max});
    enum recovery recovery = recover();
    setrlimit(RLIMIT_NOFILE, &limit);
    ck_assert_int_eq(recovery, RECOVERY_ALIVE);
    ck_assert_int_eq(next_event(), EVENT_GONE);
    ck_assert_int_eq(recover(), RECOVERY_ENDED);
    check_end(ENDING_NATURAL, 8);
}

int main(void)
{
    Suite *suite = suite_create("backend");
    TCase *tests = tcase_create("local");

    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_test(tests, a_job_runs_with_the_pools_settings);
    tcase_add_test(tests, a_stopped_worker_does_not_block_a_large_job);
    tcase_add_test(tests, hooks_surround_the_job);
    tcase_add_test(tests, an_adopted_worker_takes_a_stop_and_more_work);
    tcase_add_test(tests, a_result_reached_without_a_daemon_is_found);
    tcase_add_test(tests, an_attempt_that_the_worker_never_got_did_not_start);
    tcase_add_test(tests, a_dead_workers_job_is_killed_and_lost);
    tcase_add_loop_test(tests, a_leaderless_session_is_killed_only_if_it_carries_the_job_id, 0, 2);
    tcase_add_test(tests, a_death_in_the_after_hook_keeps_the_result);
    tcase_add_test(tests, running_out_of_descriptors_is_no_verdict);
    suite_add_tcase(suite, tests);
    return run_suite(suite);
}
