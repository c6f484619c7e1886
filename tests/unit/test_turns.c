/* Turns among users and batches, on a pool with a fake clock. */
#include "daemon/core/lineup.h"
#include "tests/unit/pool_rig.h"
#include "tests/unit/random.h"

enum { HALF_LIFE = 600000, USERS = 4, WORKERS = 3, JOBS = 300 };

static struct ledger ledger;
static struct dispatcher *queue;
static struct turns *turns;
static int64_t last_id;

static void open_queue(enum turn_kind kind, int64_t running_most)
{
    ledger_init(&ledger);
    queue = dispatcher_new(&ledger);
    turns = dispatcher_turns(queue);
    last_id = 0;
    dispatcher_configure(queue, &(struct turn_rules){kind, HALF_LIFE, running_most, false});
    turns_advance(turns, INT64_C(1800000000000));
}

static struct ticket add(uint32_t user, int64_t batch, int32_t priority, const struct need *need)
{
    const struct ticket ticket = {++last_id, priority, user, batch};
    dispatcher_add(queue, ticket, need, true);
    return ticket;
}

static void count_running(uint32_t user, int64_t cpus, int64_t sign)
{
    turns_count_running(turns, turns_add_user(turns, user), cpus * 1000, sign);
}

static struct ticket start(void)
{
    const struct ticket ticket = dispatcher_next(queue, &(struct supply){0});
    if (ticket.id)
        dispatcher_take(queue, ticket);
    return ticket;
}

struct load {
    int64_t takes, cpus, share;
};

/* The first user's part of the CPU time, over a minute in which both always have jobs queued. */
static double part_of_first(int workers, const struct load loads[2])
{
    struct {
        int64_t ends_at;
        uint32_t user;
    } running[WORKERS] = {{0}};
    double used[2] = {0};
    open_queue(TURNS_USER, 0);
    for (uint32_t user = 0; user < 2; user++) {
        turns_add_user(turns, user)->use.share = loads[user].share;
        add(user, 0, 0, NULL);
    }
    for (int64_t now = turns->now, end = now + 60000; now < end; turns_advance(turns, now += 10)) {
        for (int i = 0; i < workers; i++) {
            if (running[i].ends_at <= now) {
                if (running[i].ends_at)
                    count_running(running[i].user, loads[running[i].user].cpus, -1);
                const uint32_t user = running[i].user = start().user;
                running[i].ends_at = now + loads[user].takes;
                count_running(user, loads[user].cpus, 1);
                add(user, 0, 0, NULL);
            }
            used[running[i].user] += (double)loads[running[i].user].cpus;
        }
    }
    dispatcher_free(queue);
    return used[0] / (used[0] + used[1]);
}

START_TEST(time_by_cpus_follows_the_shares)
{
    static const struct load loads[][2] = {
        {{100, 1, 1}, {100, 1, 1}},
        {{100, 1, 1}, {1000, 1, 1}},
        {{200, 4, 1}, {200, 1, 1}},
        {{100, 1, 3}, {1000, 1, 1}},
    };
    for (size_t i = 0; i < sizeof(loads) / sizeof(*loads); i++) {
        const double due = (double)loads[i][0].share / (double)(loads[i][0].share + 1);
        for (int workers = 1; workers <= WORKERS; workers++)
            ck_assert_double_eq_tol(part_of_first(workers, loads[i]), due, 0.03);
    }
}

START_TEST(use_halves_in_a_half_life_and_a_clock_that_goes_back_adds_none)
{
    struct recent_use use = {.amount = 800, .at = 5000, .share = 1};
    const int64_t level = recent_use_level(&use, 0, HALF_LIFE);
    recent_use_advance(&use, 5000 + 2 * HALF_LIFE, HALF_LIFE);
    ck_assert_double_eq_tol(use.amount, 200, 1e-6);
    ck_assert_int_le(llabs(recent_use_level(&use, 0, HALF_LIFE) - level), 1);
    use.cpus = 4000;
    recent_use_advance(&use, 0, HALF_LIFE);
    ck_assert_double_eq_tol(use.amount, 200, 1e-6);
}

START_TEST(workers_that_come_free_together_are_shared)
{
    int starts[2] = {0};
    open_queue(TURNS_USER, 0);
    for (uint32_t i = 0; i < 20; i++)
        add(i / 10, 0, 0, NULL);
    for (int i = 0; i < 8; i++) {
        const uint32_t user = start().user;
        count_running(user, 1, 1);
        starts[user]++;
    }
    ck_assert_int_eq(starts[0], 4);
    dispatcher_free(queue);
}

START_TEST(a_batch_that_queues_one_job_at_a_time_gets_no_more_turns)
{
    open_queue(TURNS_BATCH, 0);
    for (int i = 0; i < 10; i++)
        add(1, 1, 0, NULL);
    ck_assert_int_eq(start().batch, 1);
    for (int round = 0; round < 5; round++) {
        add(1, 2, 0, NULL);
        if (round > 0)
            ck_assert_int_eq(start().batch, 1);
        ck_assert_int_eq(start().batch, 2);
    }
    dispatcher_free(queue);
}

START_TEST(resources_are_kept_for_the_user_whose_turn_it_is)
{
    const struct need small = {NEVER_ENDS, .count = 1, .parts = {{RESOURCE_CPUS, 1000}}};
    const struct need large = {NEVER_ENDS, .count = 1, .parts = {{RESOURCE_CPUS, 3000}}};
    open_queue(TURNS_USER, 0);
    ledger.total[RESOURCE_CPUS] = 3000;
    for (int i = 0; i < 9; i++)
        add(1, 0, 9, &small);
    for (struct ticket ticket; (ticket = start()).id;) {
        ledger_hold(&ledger, &(struct holding){.job = ticket.id, .queue = queue, .need = small});
        count_running(1, 1, 1);
    }
    const struct ticket late = add(2, 0, 0, &large);
    for (int64_t job = 1; job <= 3; job++) {
        ck_assert_int_eq(start().id, 0);
        turns_advance(turns, turns->now + 100);
        ledger_release(&ledger, ledger_find(&ledger, job));
        count_running(1, 1, -1);
    }
    ck_assert_int_eq(start().id, late.id);
    dispatcher_free(queue);
    ledger_clear(&ledger);
}

static struct need cpus(int64_t count)
{
    return (struct need){NEVER_ENDS, .count = 1, .parts = {{RESOURCE_CPUS, count * 1000}}};
}

START_TEST(very_many_batches_that_do_not_fit_hide_none_that_does)
{
    const struct need never = cpus(9), small = cpus(1);
    open_queue(TURNS_BATCH, 0);
    ledger.total[RESOURCE_CPUS] = 1000;
    for (int64_t batch = 1; batch <= INT64_C(2) * DISPATCHER_SHAPES_TRIED; batch++)
        add(1, batch, 0, &never);
    const struct ticket last = add(2, 0, 0, &small);
    ck_assert_int_eq(start().id, last.id);
    dispatcher_free(queue);
}

START_TEST(a_limit_on_running_jobs_leaves_priority_its_say)
{
    const struct need never = cpus(9), small = cpus(1);
    open_queue(TURNS_NONE, 100);
    ledger.total[RESOURCE_CPUS] = 1000;
    add(1, 0, 9, &never);
    add(1, 0, 3, &small);
    const struct ticket middle = add(2, 0, 5, &small), lowest = add(3, 0, -5, NULL);
    ck_assert_int_eq(dispatcher_victim(queue).id, lowest.id);
    ck_assert_int_eq(start().id, middle.id);
    dispatcher_free(queue);
}

/* Starts all that can start, as the engine does. The ledger must come to rest. */
static void start_all(struct ticket *running, const struct need *needs)
{
    for (int64_t seen = -1, rounds = 0; seen != ledger.changes; rounds++) {
        REQUIRE(rounds < 20);
        seen = ledger.changes;
        for (struct ticket next; (next = start()).id;) {
            ledger_hold(&ledger,
                        &(struct holding){.job = next.id, .queue = queue, .need = needs[next.id]});
            REQUIRE(ledger.held[RESOURCE_CPUS] <= ledger.total[RESOURCE_CPUS]);
            count_running(next.user, 1, 1);
            running[next.id] = next;
        }
    }
}

START_TEST(jobs_with_needs_all_start_in_the_end)
{
    for (uint64_t seed = 1; seed <= 60; seed++) {
        struct ticket running[JOBS + 1] = {{0}};
        static struct need needs[JOBS + 1];
        uint64_t chance = seed;
        open_queue((enum turn_kind)(seed % 3), seed % 2 || seed % 3 == 0 ? 2 : 0);
        ledger.total[RESOURCE_CPUS] = 8000;
        while (last_id < JOBS || dispatcher_length(queue) > 0) {
            const struct holding *oldest = TAILQ_FIRST(&ledger.holdings);
            REQUIRE(oldest || dispatcher_length(queue) == 0);
            turns_advance(turns, turns->now + random_below(&chance, 3000));
            if (last_id < JOBS && (!oldest || random_below(&chance, 3))) {
                const uint32_t user = 1 + (uint32_t)random_below(&chance, USERS);
                needs[last_id + 1] = cpus(1 + random_below(&chance, 8));
                add(user, random_below(&chance, 3) * 10 + user, (int32_t)random_below(&chance, 3),
                    &needs[last_id + 1]);
            } else {
                count_running(running[oldest->job].user, 1, -1);
                ledger_release(&ledger, TAILQ_FIRST(&ledger.holdings));
            }
            start_all(running, needs);
        }
        dispatcher_free(queue);
        ledger_clear(&ledger);
    }
}

static void check_lineup(const struct ticket *queued)
{
    AUTO_LINEUP struct lineup lineup = {0};
    struct ticket last_of[USERS] = {{0}};
    int64_t listed = 0;
    for (struct ticket next; (next = lineup_next(&lineup, turns)).id;) {
        const struct ticket whole = queued[next.id];
        REQUIRE(whole.id == next.id && whole.user == next.user);
        listed++;
        REQUIRE(lineup_position(turns, whole) == listed);
        REQUIRE(turns->rules.kind == TURNS_BATCH || !last_of[whole.user].id ||
                ticket_before(last_of[whole.user], whole));
        last_of[whole.user] = whole;
    }
    REQUIRE(listed == dispatcher_length(queue));
}

/* The first in the lineup whose user is below the limit. */
static int64_t first_allowed(void)
{
    AUTO_LINEUP struct lineup lineup = {0};
    struct ticket next;
    while ((next = lineup_next(&lineup, turns)).id &&
           turns_is_at_limit(turns, turns_find_user(turns, next.user)))
        continue;
    return next.id;
}

START_TEST(the_lineup_lists_each_job_once_and_foretells_each_start)
{
    for (uint64_t seed = 1; seed <= 18; seed++) {
        struct ticket queued[JOBS + 1] = {{0}};
        uint64_t chance = seed;
        open_queue((enum turn_kind)(seed % 3), seed % 2 || seed % 3 == 0 ? 2 : 0);
        while (last_id < JOBS) {
            const uint32_t user = (uint32_t)random_below(&chance, USERS);
            const int64_t step = random_below(&chance, 8);
            if (step < 4) {
                const struct ticket added = add(user, step ? step * USERS + user : 0,
                                                (int32_t)random_below(&chance, 3), NULL);
                queued[added.id] = added;
            } else if (step < 6) {
                const int64_t foretold = first_allowed();
                REQUIRE(start().id == foretold);
                if (foretold)
                    count_running(queued[foretold].user, 1, 1);
                queued[foretold].id = 0;
            } else if (turns_add_user(turns, user)->running) {
                turns_advance(turns, turns->now + random_below(&chance, 5000));
                count_running(user, 1, -1);
            }
            check_lineup(queued);
        }
        dispatcher_free(queue);
    }
}

int main(void)
{
    Suite *suite = suite_create("turns");
    TCase *tests = tcase_create("turns");

    tcase_add_test(tests, time_by_cpus_follows_the_shares);
    tcase_add_test(tests, use_halves_in_a_half_life_and_a_clock_that_goes_back_adds_none);
    tcase_add_test(tests, workers_that_come_free_together_are_shared);
    tcase_add_test(tests, a_batch_that_queues_one_job_at_a_time_gets_no_more_turns);
    tcase_add_test(tests, resources_are_kept_for_the_user_whose_turn_it_is);
    tcase_add_test(tests, the_lineup_lists_each_job_once_and_foretells_each_start);
    tcase_add_test(tests, very_many_batches_that_do_not_fit_hide_none_that_does);
    tcase_add_test(tests, a_limit_on_running_jobs_leaves_priority_its_say);
    tcase_add_test(tests, jobs_with_needs_all_start_in_the_end);
    suite_add_tcase(suite, tests);
    return run_suite(suite);
}
