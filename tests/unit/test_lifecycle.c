/* The table of a job's transitions: some traces, and what holds for every event and set of facts.
 */
#include "daemon/core/lifecycle.h"
#include "tests/unit/run.h"

#define STEP(event, ...) lifecycle_step(event, &(struct job_facts){__VA_ARGS__})
#define LEADS_TO(next, event, ...) ck_assert_int_eq(applied(STEP(event, __VA_ARGS__)).state, next)
#define FLAGS 14

static struct job_step applied(struct job_step step)
{
    ck_assert(step.applies);
    return step;
}

START_TEST(a_job_waits_until_nothing_keeps_it_back)
{
    const unsigned held = WAITS(WAIT_HELD), timed = WAITS(WAIT_TIME);
    LEADS_TO(STATE_QUEUED, EVENT_ACCEPT, STATE_NEW, .waits = 0);
    LEADS_TO(STATE_WAITING, EVENT_ACCEPT, STATE_NEW, .waits = held | timed);
    LEADS_TO(STATE_WAITING, EVENT_DUE, STATE_WAITING, .waits = held | timed);
    LEADS_TO(STATE_QUEUED, EVENT_RELEASE, STATE_WAITING, .waits = held);
    LEADS_TO(STATE_WAITING, EVENT_HOLD, STATE_QUEUED, .waits = 0);
    ck_assert(!STEP(EVENT_RELEASE, STATE_WAITING, .waits = timed).applies);
}

START_TEST(a_failure_is_retried_unless_the_job_was_cancelled)
{
    LEADS_TO(STATE_FAILED, EVENT_END, STATE_RUNNING, .ended_as = STATE_FAILED);
    LEADS_TO(STATE_WAITING, EVENT_END, STATE_RUNNING, .ended_as = STATE_FAILED, .may_retry = true);
    LEADS_TO(STATE_FAILED, EVENT_END, STATE_RUNNING, .ended_as = STATE_FAILED, .may_retry = true,
             .cancelling = true);
    LEADS_TO(STATE_SUCCEEDED, EVENT_END, STATE_RUNNING, .ended_as = STATE_SUCCEEDED,
             .may_retry = true);
    LEADS_TO(STATE_LOST, EVENT_DISOWN, STATE_RUNNING, .may_retry = true);
}

START_TEST(only_a_stop_requeues_and_that_uses_no_retry)
{
    const struct job_step step = STEP(EVENT_END, STATE_RUNNING, .ended_as = STATE_LOST,
                                      .in_stop = true, .may_requeue = true, .may_retry = true);
    ck_assert_int_eq(step.state, STATE_QUEUED);
    ck_assert(!(step.changes & CHANGE_BACK_OFF));
    LEADS_TO(STATE_LOST, EVENT_END, STATE_RUNNING, .ended_as = STATE_LOST, .may_requeue = true);
}

START_TEST(a_skipped_job_comes_back_if_it_fits)
{
    LEADS_TO(STATE_SKIPPED, EVENT_DEPENDENCY, STATE_WAITING, .broken = true);
    LEADS_TO(STATE_WAITING, EVENT_DEPENDENCY, STATE_SKIPPED, .user_has_room = true);
    LEADS_TO(STATE_SKIPPED, EVENT_DEPENDENCY, STATE_SKIPPED, .user_has_room = false);
    LEADS_TO(STATE_CANCELLED, EVENT_DEPENDENCY, STATE_CANCELLED, .user_has_room = true);
}

START_TEST(a_forced_start_passes_all_but_dependencies)
{
    const unsigned own = WAITS(WAIT_HELD) | WAITS(WAIT_TIME) | WAITS(WAIT_BATCH_LIMIT);
    LEADS_TO(STATE_QUEUED, EVENT_FORCE, STATE_WAITING, .waits = own);
    ck_assert(!STEP(EVENT_FORCE, STATE_WAITING, .waits = WAITS(WAIT_DEPENDENCY)).applies);
}

START_TEST(a_paused_job_stays_running)
{
    LEADS_TO(STATE_RUNNING, EVENT_PAUSE, STATE_RUNNING, .paused = false);
    LEADS_TO(STATE_RUNNING, EVENT_RESUME, STATE_RUNNING, .paused = true);
    ck_assert_uint_eq(STEP(EVENT_PAUSE, STATE_RUNNING, .paused = true).changes, 0);
    ck_assert(!STEP(EVENT_PAUSE, STATE_RUNNING, .cancelling = true).applies);
    ck_assert(!STEP(EVENT_RESUME, STATE_RUNNING, .paused = false).applies);
}

static struct job_facts facts_for(enum job_state state, unsigned flags)
{
    static const enum job_state endings[] = {STATE_SUCCEEDED, STATE_FAILED, STATE_INTERRUPTED,
                                             STATE_LOST};
    return (struct job_facts){
        .state = state,
        .waits = (flags & 1 ? WAITS(WAIT_HELD) : 0) | (flags & 2 ? WAITS(WAIT_BATCH_LIMIT) : 0),
        .ended_as = endings[flags >> 2 & 3],
        .broken = flags >> 4 & 1,
        .pool_stopped = flags >> 5 & 1,
        .in_bulk_change = flags >> 6 & 1,
        .user_has_room = flags >> 7 & 1,
        .by_caller = flags >> 8 & 1,
        .cancelling = flags >> 9 & 1,
        .may_requeue = flags >> 10 & 1,
        .may_retry = flags >> 11 & 1,
        .in_stop = flags >> 12 & 1,
        .paused = flags >> 13 & 1,
    };
}

/* The rule that the step breaks, or NULL. */
static const char *broken_rule(enum job_event event, struct job_facts job, struct job_step step)
{
    const bool begins = job.state != STATE_RUNNING && step.state == STATE_RUNNING;
    const bool ends = job.state == STATE_RUNNING && step.state != STATE_RUNNING;
    if (step.state == STATE_NEW)
        return "a job is never stored as new";
    if (step.state != job.state && !(step.actions & DO_ANNOUNCE))
        return "each change of state is announced";
    if (begins != (event == EVENT_START || event == EVENT_CLAIM) ||
        (step.actions & DO_RUN && event != EVENT_START))
        return "only a start runs a job";
    if (ends != (event == EVENT_END || event == EVENT_NOT_STARTED || event == EVENT_DISOWN))
        return "only news of its attempt takes a job out of running";
    if (ends && job.cancelling && !state_is_final(step.state))
        return "a cancelled job does not run again";
    if (STATES(job.state) & STATES_FINAL & ~STATES(STATE_SKIPPED) && step.state != job.state &&
        event != EVENT_RETRY)
        return "only a retry undoes an end";
    if (job.state == STATE_WAITING && step.state == STATE_QUEUED &&
        (job.broken || job.in_bulk_change ||
         (job.waits & WAITS(WAIT_HELD) && event != EVENT_RELEASE && event != EVENT_FORCE)))
        return "a job that is kept back is not queued";
    if (step.actions & DO_STOP && !(step.changes & CHANGE_RESUME))
        return "a job that is told to end is paused no more";
    return NULL;
}

START_TEST(the_rules_hold_for_all_facts)
{
    const enum job_event event = (enum job_event)_i;
    unsigned states = 0;
    for (enum job_state state = 0; state <= STATE_NEW; state++) {
        for (unsigned flags = 0; flags < 1U << FLAGS; flags++) {
            const struct job_facts facts = facts_for(state, flags);
            const struct job_step step = lifecycle_step(event, &facts);
            const char *rule = step.applies ? broken_rule(event, facts, step) : NULL;
            if (rule)
                ck_abort_msg("%s: event %d, state %d, flags %#x", rule, event, state, flags);
            states |= step.applies ? STATES(state) : 0;
        }
    }
    ck_assert_uint_ne(states, 0);
    ck_assert_uint_eq(states & STATES_ALL, lifecycle_states(event));
}

int main(void)
{
    Suite *suite = suite_create("lifecycle");
    TCase *tests = tcase_create("table");

    tcase_add_test(tests, a_job_waits_until_nothing_keeps_it_back);
    tcase_add_test(tests, a_failure_is_retried_unless_the_job_was_cancelled);
    tcase_add_test(tests, only_a_stop_requeues_and_that_uses_no_retry);
    tcase_add_test(tests, a_skipped_job_comes_back_if_it_fits);
    tcase_add_test(tests, a_forced_start_passes_all_but_dependencies);
    tcase_add_test(tests, a_paused_job_stays_running);
    tcase_add_loop_test(tests, the_rules_hold_for_all_facts, 0, EVENT_COUNT);
    suite_add_tcase(suite, tests);
    return run_suite(suite);
}
