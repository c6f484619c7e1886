#include "daemon/core/dependency.h"
#include "tests/unit/run.h"

#define MEMBERS 4

START_TEST(an_edge_to_a_job_follows_its_state)
{
    const enum job_state state = (enum job_state)_i;
    const enum edge_status ended = state == STATE_SUCCEEDED ? EDGE_MET : EDGE_BROKEN;
    const bool final = state_is_final(state);

    ck_assert_int_eq(edge_status_for(standing_of_job(state), false, 1),
                     final ? ended : EDGE_PENDING);
    ck_assert_int_eq(edge_status_for(standing_of_job(state), true, 1),
                     final ? EDGE_MET : EDGE_PENDING);
}

/* Member i of the batch has the id 2 * (i + 1), and its state is digit i of `mix` in base 3. */
static enum job_state member_state(int mix, int member)
{
    static const enum job_state states[] = {STATE_QUEUED, STATE_SUCCEEDED, STATE_FAILED};

    while (member-- > 0)
        mix /= 3;
    return states[mix % 3];
}

static struct standing standing_of_mix(int mix)
{
    struct standing standing = {NO_JOB, NO_JOB, 0};

    for (int member = MEMBERS - 1; member >= 0; member--) {
        if (member_state(mix, member) == STATE_QUEUED)
            standing.first_unfinished = 2L * (member + 1);
        if (member_state(mix, member) == STATE_FAILED)
            standing.first_unsuccessful = 2L * (member + 1);
    }
    return standing;
}

static enum edge_status status_by_looking_at_each(int mix, bool any, int64_t child)
{
    enum edge_status status = EDGE_MET;

    for (int member = 0; member < MEMBERS && 2L * (member + 1) < child; member++) {
        if (member_state(mix, member) == STATE_FAILED && !any)
            return EDGE_BROKEN;
        if (member_state(mix, member) == STATE_QUEUED)
            status = EDGE_PENDING;
    }
    return status;
}

START_TEST(an_edge_to_a_batch_counts_only_the_members_before_the_child)
{
    const bool any = _i;

    for (int mix = 0; mix < 3 * 3 * 3 * 3; mix++) {
        for (int64_t child = 1; child <= 2L * MEMBERS + 1; child++) {
            const enum edge_status expected = status_by_looking_at_each(mix, any, child);

            ck_assert_int_eq(edge_status_for(standing_of_mix(mix), any, child), expected);
            for (enum edge_status status = 0; status < EDGE_STATUS_COUNT; status++) {
                const struct child_span span = edge_span_for(standing_of_mix(mix), any, status);

                ck_assert_int_eq(child > span.above && child <= span.up_to, status == expected);
            }
        }
    }
}

int main(void)
{
    Suite *suite = suite_create("dependency");
    TCase *tests = tcase_create("edges");

    tcase_add_loop_test(tests, an_edge_to_a_job_follows_its_state, 0, STATE_COUNT);
    tcase_add_loop_test(tests, an_edge_to_a_batch_counts_only_the_members_before_the_child, 0, 2);
    suite_add_tcase(suite, tests);
    return run_suite(suite);
}
