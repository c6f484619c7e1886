#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "common/clock.h"
#include "common/env.h"
#include "common/process.h"
#include "common/tree.h"
#include "common/units.h"
#include "tests/unit/run.h"
#include "tests/unit/scratch.h"

static struct buffer words, env, output[STREAM_COUNT];
static struct tree_command command;
static struct outcome outcome;

/* A job calls `on_cue` by writing to the FIFO `cue`. */
static int cue;
static void (*on_cue)(struct tree *tree);

static size_t keep(void *context, enum stream stream, const char *data, size_t length)
{
    (void)context;
    buffer_append(&output[stream], data, length);
    return length;
}

static size_t watch(void *context, struct pollfd *fds)
{
    (void)context;
    fds[0] = (struct pollfd){.fd = cue, .events = POLLIN};
    return 1;
}

static void ready(void *context, struct tree *tree, const struct pollfd *fds, size_t count)
{
    char byte;

    (void)context;
    ck_assert_uint_eq(count, 1);
    ck_assert_int_eq(read(fds[0].fd, &byte, 1), 1);
    on_cue(tree);
}

static void set_up(void)
{
    scratch_enter();
    ck_assert_int_eq(mkfifo("cue", 0600), 0);
    cue = open("cue", O_RDWR | O_CLOEXEC);
    env_add(&env, "PATH", "/usr/bin:/bin:.");
    command = (struct tree_command){.words = &words,
                                    .env = &env,
                                    .cwd = scratch_path,
                                    .timeout = UNBOUNDED,
                                    .kill_grace = UNBOUNDED,
                                    .max_output = UNBOUNDED};
}

static const char *run(const char *program)
{
    if (program)
        buffer_set(&words, program, strlen(program) + 1);
    buffer_free(&output[STREAM_STDOUT]);
    tree_run(&command, &(struct tree_host){.keep = keep, .watch = watch, .ready = ready}, &outcome);
    return buffer_text(&output[STREAM_STDOUT]);
}

static const char *shell(const char *line)
{
    buffer_set(&words, "sh\0-c", sizeof "sh\0-c");
    buffer_append_word(&words, line);
    return run(NULL);
}

static void check_end(enum ending ending, int exit_code, int signal)
{
    ck_assert_int_eq(outcome.ending, ending);
    ck_assert_int_eq(outcome.exit_code, exit_code);
    ck_assert_int_eq(outcome.signal, signal);
    ck_assert_msg(waitpid(-1, NULL, WNOHANG) < 0, "a process survived");
}

static void cancel(struct tree *tree)
{
    tree_stop(tree, ENDING_CANCELLED);
}

START_TEST(a_job_gets_what_it_was_given)
{
    AUTO_BUFFER struct buffer input = {0};

    buffer_set_text(&input, "in\n");
    command.input = &input;
    command.umask = 027;
    env_add(&env, "ODD", "\xff \"\n");
    ck_assert_str_eq(shell("cat; umask; printf %s \"$ODD\"; echo err >&2; exit 3"),
                     "in\n0027\n\xff \"\n");
    ck_assert_str_eq(output[STREAM_STDERR].data, "err\n");
    check_end(ENDING_NATURAL, 3, 0);
    ck_assert(outcome.measured && outcome.max_rss_bytes > 0 && !outcome.reason[0]);
    command.merge_output = true;
    ck_assert_str_eq(shell("echo 1; echo 2 >&2; echo 3"), "1\n2\n3\n");
}

START_TEST(a_job_inherits_nothing_else)
{
    fcntl(cue, F_SETFD, 0);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGCHLD, SIG_IGN);
    ck_assert_str_eq(shell("ls /proc/$$/fd"), "0\n1\n2\n");
    check_end(ENDING_NATURAL, 0, 0);
    buffer_set(&words, "cat\0/proc/self/status", sizeof "cat\0/proc/self/status");
    const char *status = run(NULL);
    ASSERT_CONTAINS(status, "SigBlk:\t0000000000000000\nSigIgn:\t0000000000000000");
}

START_TEST(what_cannot_run_says_why)
{
    shell("echo 'echo plain' >plain; echo '#!/no/such' >orphan; chmod +x plain orphan; : >data");
    ck_assert_str_eq(run("plain"), "plain\n");
    run("no-such-program");
    check_end(ENDING_NOT_RUN, 127, 0);
    ASSERT_CONTAINS(outcome.reason, "no-such-program");
    run("./orphan");
    ASSERT_CONTAINS(outcome.reason, "interpreter");
    run("./data");
    check_end(ENDING_NOT_RUN, 126, 0);
    command.cwd = "/no/such/folder";
    run("true");
    check_end(ENDING_NOT_RUN, -1, 0);
    ASSERT_CONTAINS(outcome.reason, "/no/such/folder");
    ck_assert_int_eq(setrlimit(RLIMIT_NOFILE, &(struct rlimit){(rlim_t)cue + 4, 1024}), 0);
    run("true");
    check_end(ENDING_NOT_RUN, -1, 0);
    ASSERT_CONTAINS(outcome.reason, "Too many open files");
}

START_TEST(a_stop_reaches_a_stopped_grandchild_in_another_session)
{
    on_cue = cancel;
    ck_assert_str_eq(
        shell(
            "(setsid sh -c 'trap \"echo trapped; exit\" TERM; echo $$ >pid; kill -STOP $$' &);"
            "until grep -qs stopped /proc/$(cat pid)/status; do :; done; echo >cue; exec sleep 99"),
        "trapped\n");
    check_end(ENDING_CANCELLED, -1, SIGTERM);
}

START_TEST(a_job_that_ignores_term_and_keeps_forking_is_killed)
{
    on_cue = cancel;
    command.kill_grace = 30;
    shell("trap '' TERM; echo >cue; for i in $(seq 2000); do setsid sleep 99 & done; wait");
    check_end(ENDING_CANCELLED, -1, SIGKILL);
}

START_TEST(a_timeout_ends_the_job)
{
    command.timeout = 20;
    shell("exec sleep 99");
    check_end(ENDING_TIMED_OUT, -1, SIGTERM);
    ASSERT_CONTAINS(outcome.reason, "20ms");
}

START_TEST(leftovers_get_a_moment_and_are_then_ended)
{
    const char *printed;
    int64_t began;

    do { /* The moment is a second, which a stalled machine can use up. */
        began = clock_monotonic_ms();
        printed = shell("(while kill -0 $$; do :; done; echo late) &");
    } while (clock_monotonic_ms() - began >= 1000);
    ck_assert_str_eq(printed, "late\n");
    ck_assert_str_eq(outcome.reason, "");
    shell("setsid sleep 99 &");
    check_end(ENDING_NATURAL, 0, 0);
    ASSERT_CONTAINS(outcome.reason, "left processes running, which were ended: sleep (pid ");
}

static void cancel_too_late(struct tree *tree)
{
    pid_t job = scratch_pid("pid");

    WAIT_UNTIL(process_start_ticks(job) == 0);
    cancel(tree);
}

START_TEST(a_job_that_ended_before_the_stop_keeps_its_result)
{
    on_cue = cancel_too_late;
    shell("echo $$ >pid; echo >cue; exit 4");
    check_end(ENDING_NATURAL, 4, 0);
}

static void send_usr1(struct tree *tree)
{
    tree_signal(tree, SIGUSR1);
}

START_TEST(a_signal_reaches_every_process)
{
    on_cue = send_usr1;
    /* Either of the two may be signalled first. */
    ck_assert_str_eq(shell("trap 'got=parent' USR1; setsid sh -c 'echo >cue; exec sleep 99';"
                           "kill -l $?; until [ $got ]; do :; done; echo $got"),
                     "USR1\nparent\n");
}

START_TEST(an_earlier_child_is_left_alone)
{
    pid_t stranger = fork();

    if (stranger == 0) {
        execlp("sleep", "sleep", "99", NULL);
        _exit(1);
    }
    on_cue = cancel;
    shell("echo >cue; exec sleep 99");
    ck_assert_int_eq(outcome.ending, ENDING_CANCELLED);
    ck_assert(process_start_ticks(stranger) && process_signal(stranger, SIGKILL));
}

START_TEST(a_job_can_die_with_its_parent)
{
    pid_t parent = fork();

    if (parent == 0) {
        command.dies_with_parent = true;
        shell("echo $$ >pid; exec sleep 99");
        _exit(1);
    }
    pid_t job = scratch_pid("pid");
    ck_assert(process_start_ticks(job) && process_signal(parent, SIGKILL));
    WAIT_UNTIL(process_start_ticks(job) == 0);
}

/* A group of 0 is its own. */
static pid_t fork_sleeper_into(pid_t group)
{
    const pid_t pid = fork();

    if (pid == 0)
        _exit((int)sleep(20));
    ck_assert(pid > 1 && setpgid(pid, group) == 0);
    return pid;
}

START_TEST(a_kill_reaches_a_process_that_left_its_group_since_the_listing)
{
    AUTO_PROCESSES struct process_list listed = {0};
    const pid_t leader = fork_sleeper_into(0), leaver = fork_sleeper_into(leader);
    int status;

    ck_assert_int_eq(process_list_children(&listed, getpid()), 0);
    ck_assert_int_eq(setpgid(leaver, 0), 0);
    ck_assert(process_list_signal(&listed, SIGKILL));
    ck_assert(waitpid(leader, &status, 0) == leader && WIFSIGNALED(status));
    ck_assert(waitpid(leaver, &status, 0) == leaver && WIFSIGNALED(status));
}

int main(void)
{
    Suite *suite = suite_create("tree");
    TCase *tests = tcase_create("processes");

    tcase_add_checked_fixture(tests, set_up, scratch_leave);
    tcase_add_test(tests, a_job_gets_what_it_was_given);
    tcase_add_test(tests, a_job_inherits_nothing_else);
    tcase_add_test(tests, what_cannot_run_says_why);
    tcase_add_test(tests, a_stop_reaches_a_stopped_grandchild_in_another_session);
    tcase_add_test(tests, a_job_that_ignores_term_and_keeps_forking_is_killed);
    tcase_add_test(tests, a_timeout_ends_the_job);
    tcase_add_test(tests, leftovers_get_a_moment_and_are_then_ended);
    tcase_add_test(tests, a_job_that_ended_before_the_stop_keeps_its_result);
    tcase_add_test(tests, a_signal_reaches_every_process);
    tcase_add_test(tests, an_earlier_child_is_left_alone);
    tcase_add_test(tests, a_job_can_die_with_its_parent);
    tcase_add_test(tests, a_kill_reaches_a_process_that_left_its_group_since_the_listing);
    suite_add_tcase(suite, tests);
    return run_suite(suite);
}
