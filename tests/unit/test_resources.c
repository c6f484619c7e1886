/* Pools that share a ledger, with make-believe workers and a fake clock. */
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "daemon/core/forecast.h"
#include "daemon/core/pool.h"
#include "daemon/core/rate.h"
#include "tests/unit/random.h"
#include "tests/unit/run.h"

#define REQUIRE(condition)                                                                         \
    do {                                                                                           \
        if (!(condition))                                                                          \
            ck_abort_msg("not so: %s", #condition);                                                \
    } while (0)

enum { POOLS = 3, JOBS = 3000, CARDS = 4, KINDS = RESOURCE_NAMED + 1, DB = RESOURCE_NAMED };

static struct job {
    struct need need;
    struct pool *pool;
    struct pool_worker *worker;
    struct ticket ticket;
    uint64_t cards;
    int64_t takes, started_at;
    enum { QUEUED, RUNNING, ENDED } state;
} jobs[JOBS + 1];
static int64_t last_job;
static struct pool pools[POOLS];
static struct ledger ledger;

static void open_pools(int64_t workers)
{
    static const int64_t totals[KINDS] = {
        [RESOURCE_MEMORY] = 1000, [RESOURCE_CPUS] = 8000, [RESOURCE_GPUS] = 4000, [DB] = 2};
    ledger_init(&ledger);
    memcpy(ledger.total, totals, sizeof totals);
    const struct pool_rules rules = {workers, workers, POOL_NEVER, .capacity = INT64_MAX};
    for (struct pool *pool = pools; pool < pools + POOLS; pool++)
        pool_init(pool, &rules, &ledger);
    last_job = 0;
}

static void free_workers(const struct pool_workers *list)
{
    for (struct pool_worker *worker = TAILQ_FIRST(list), *next; worker; worker = next) {
        next = TAILQ_NEXT(worker, link);
        free(worker);
    }
}

static void close_pools(void)
{
    for (struct pool *pool = pools; pool < pools + POOLS; pool++) {
        free_workers(&pool->busy);
        free_workers(&pool->idle);
        pool_destroy(pool);
    }
    ledger_clear(&ledger);
    REQUIRE(TAILQ_EMPTY(&ledger.reservations) && ledger.held[RESOURCE_CPUS] == 0);
}

static void start(struct pool *pool, struct pool_action action)
{
    struct job *job = &jobs[action.ticket.id];
    REQUIRE(action.kind == ACTION_START && job->state == QUEUED);
    if (!action.worker) {
        action.worker = calloc(1, sizeof *action.worker);
        action.worker->slot = pool_free_slot(pool);
        pool_add_worker(pool, action.worker, ledger.now);
    }
    pool_started(pool, &action);
    job->state = RUNNING;
    job->worker = action.worker;
    job->cards = action.cards;
    job->started_at = ledger.now;
    ledger_hold(&ledger, &(struct holding){.job = action.ticket.id,
                                           .queue = pool->dispatcher,
                                           .need = job->need,
                                           .cards = action.cards,
                                           .started_at = ledger.now});
}

static void dispatch(void)
{
    for (int64_t seen = -1; seen != ledger.changes;) {
        seen = ledger.changes;
        for (struct pool *pool = pools; pool < pools + POOLS; pool++)
            for (struct pool_action action; (action = pool_next(pool, ledger.now)).kind;)
                start(pool, action);
    }
}

struct ask {
    int64_t amounts[KINDS];
    int64_t timeout, takes;
    int pool, priority;
};

static int64_t submit(struct ask ask)
{
    REQUIRE(last_job < JOBS);
    struct job *job = &jobs[++last_job];
    *job = (struct job){.need.duration = ask.timeout ? ask.timeout : NEVER_ENDS,
                        .pool = &pools[ask.pool],
                        .ticket = {last_job, ask.priority},
                        .takes = ask.takes};
    for (int64_t kind = 0; kind < KINDS; kind++)
        if (ask.amounts[kind])
            job->need.parts[job->need.count++] = (struct portion){kind, ask.amounts[kind]};
    const struct offer offer = {job->ticket, .need = job->need.count ? &job->need : NULL};
    int64_t evicted;
    REQUIRE(pool_submit(job->pool, &offer, &evicted) == VERDICT_ACCEPTED);
    dispatch();
    return last_job;
}

#define CPUS(count) .amounts[RESOURCE_CPUS] = (int64_t)(count)*1000
#define GPUS(thousandths) .amounts[RESOURCE_GPUS] = (thousandths)
#define SUBMIT(...) submit((struct ask){__VA_ARGS__})
#define STARTS(...) ck_assert_int_eq(jobs[SUBMIT(__VA_ARGS__)].state, RUNNING)
#define WAITS_TOO(...) ck_assert_int_eq(jobs[SUBMIT(__VA_ARGS__)].state, QUEUED)

static void end(int64_t id)
{
    jobs[id].state = ENDED;
    ledger_release(&ledger, ledger_find(&ledger, id));
    pool_job_ended(jobs[id].pool, jobs[id].worker, ledger.now);
    dispatch();
}

START_TEST(a_job_passes_only_with_what_is_to_spare_in_any_order_of_ends)
{
    open_pools(8);
    STARTS(CPUS(3));
    STARTS(CPUS(3));
    WAITS_TOO(CPUS(4));
    WAITS_TOO(CPUS(2), .pool = 1);
    STARTS(CPUS(1));
    WAITS_TOO(CPUS(1), .timeout = 1);
    STARTS(.amounts[DB] = 1);
    STARTS(.pool = 0);
    end(1);
    ck_assert_int_eq(jobs[3].state, RUNNING);
    close_pools();
}
END_TEST

START_TEST(a_job_passes_if_it_must_end_before_the_reserved_one_fits)
{
    open_pools(8);
    STARTS(CPUS(4), .timeout = 100);
    WAITS_TOO(CPUS(8));
    ledger.now = 40;
    WAITS_TOO(CPUS(1), .timeout = 61);
    WAITS_TOO(CPUS(1), .pool = 1);
    STARTS(CPUS(1), .timeout = 60);
    ck_assert_int_eq(pool_why(&pools[0], jobs[3].ticket), WAIT_RESOURCES);
    close_pools();
}
END_TEST

START_TEST(jobs_that_wait_for_a_card_leave_the_cpus_to_others)
{
    open_pools(8);
    STARTS(CPUS(4), GPUS(4000));
    WAITS_TOO(CPUS(4), GPUS(4000));
    WAITS_TOO(CPUS(8), GPUS(1000));
    STARTS(CPUS(4));
    close_pools();
}
END_TEST

START_TEST(each_resource_has_a_reservation_of_its_own)
{
    open_pools(8);
    STARTS(.amounts[DB] = 2);
    WAITS_TOO(.amounts[DB] = 1);
    STARTS(CPUS(1));
    WAITS_TOO(CPUS(8));
    WAITS_TOO(CPUS(1));
    close_pools();
}
END_TEST

START_TEST(fractions_fill_one_card_first)
{
    open_pools(8);
    const int64_t amounts[] = {500, 2000, 750, 250, 500};
    const uint64_t cards[] = {1, 6, 8, 8, 1};
    for (size_t i = 0; i < 5; i++)
        ck_assert_uint_eq(jobs[SUBMIT(GPUS(amounts[i]))].cards, cards[i]);
    WAITS_TOO(GPUS(1));
    close_pools();
}
END_TEST

START_TEST(a_worker_is_kept_for_a_job_that_waits_for_another_pool)
{
    open_pools(2);
    STARTS(CPUS(8), .pool = 1);
    WAITS_TOO(CPUS(1));
    STARTS(.pool = 0);
    WAITS_TOO(.pool = 0);
    end(1);
    ck_assert_int_eq(jobs[2].state, RUNNING);
    close_pools();
}
END_TEST

START_TEST(no_reservation_is_kept_for_a_job_that_cannot_use_it)
{
    open_pools(8);
    STARTS(CPUS(1));
    WAITS_TOO(CPUS(9));
    STARTS(CPUS(1));
    WAITS_TOO(CPUS(8), .pool = 1);
    WAITS_TOO(CPUS(1));
    pools[1].paused = true;
    dispatch();
    ck_assert_int_eq(jobs[5].state, RUNNING);
    pools[1].paused = false;
    dispatch();
    WAITS_TOO(CPUS(1));
    close_pools();
}
END_TEST

START_TEST(nothing_is_kept_for_a_job_that_fits_but_has_no_worker)
{
    open_pools(1);
    STARTS(CPUS(1), .pool = 1);
    WAITS_TOO(CPUS(8));
    STARTS(.priority = 1);
    WAITS_TOO(CPUS(1), .pool = 2);
    end(1);
    ck_assert_int_eq(jobs[4].state, RUNNING);
    close_pools();
}
END_TEST

START_TEST(a_job_that_cannot_start_takes_a_place_in_the_queue)
{
    open_pools(8);
    pools[0].rules.capacity = 1;
    STARTS(CPUS(8));
    WAITS_TOO(CPUS(1));
    ck_assert_int_eq(pool_judge(pools, &(struct offer){{.id = 3}, .need = &jobs[2].need}),
                     VERDICT_REJECTED);
    STARTS(.pool = 0);
    close_pools();
}
END_TEST

static struct ask random_ask(uint64_t *seed, bool timed)
{
    static const int64_t gpus[] = {250, 500, 750, 1000, 1000, 2000, 4000};
    struct ask ask = {.takes = 1 + random_below(seed, 40), .pool = (int)random_below(seed, POOLS)};
    ask.timeout = timed ? ask.takes + random_below(seed, 20) : 0;
    const int64_t most = random_below(seed, 8) ? 4 : 1;
    if (random_below(seed, 4))
        ask.amounts[RESOURCE_CPUS] = 500 * (1 + random_below(seed, 16 / most));
    if (random_below(seed, 2))
        ask.amounts[RESOURCE_MEMORY] = 1 + random_below(seed, 1000 / most);
    if (!random_below(seed, 4))
        ask.amounts[RESOURCE_GPUS] = gpus[random_below(seed, 7)];
    if (!random_below(seed, 8))
        ask.amounts[DB] = 1 + random_below(seed, 2);
    return ask;
}

/* Whether `extra` fits beside the jobs that will still run at that time. It counts for itself. */
static bool fits_at(int64_t time, const struct need *extra)
{
    int64_t used[KINDS] = {0}, on_card[CARDS] = {0}, free_cards = 0, emptiest = INT64_MAX;
    for (const struct job *job = jobs + 1; job <= jobs + last_job; job++) {
        if (job->state != RUNNING || job->started_at + job->takes <= time)
            continue;
        const int64_t gpus = need_amount(&job->need, RESOURCE_GPUS);
        REQUIRE(__builtin_popcountll(job->cards) == (gpus + 999) / 1000 &&
                job->cards >> CARDS == 0);
        for (int64_t kind = 0; kind < KINDS; kind++)
            used[kind] += need_amount(&job->need, kind);
        for (int card = 0; card < CARDS; card++)
            on_card[card] += job->cards >> card & 1 ? MIN(gpus, 1000) : 0;
    }
    for (int card = 0; card < CARDS; card++) {
        REQUIRE(on_card[card] <= 1000);
        free_cards += on_card[card] == 0;
        emptiest = MIN(emptiest, on_card[card]);
    }
    for (int64_t kind = 0; kind < KINDS; kind++)
        if (used[kind] + need_amount(extra, kind) > ledger.total[kind])
            return false;
    const int64_t gpus = need_amount(extra, RESOURCE_GPUS);
    return gpus < 1000 ? emptiest + gpus <= 1000 : free_cards * 1000 >= gpus;
}

static int64_t count_queued(void)
{
    return pool_queued(&pools[0]) + pool_queued(&pools[1]) + pool_queued(&pools[2]);
}

static void tick(void)
{
    ledger.now++;
    for (int64_t id = 1; id <= last_job; id++)
        if (jobs[id].state == RUNNING && jobs[id].started_at + jobs[id].takes <= ledger.now)
            end(id);
    REQUIRE(fits_at(ledger.now, &(struct need){0}));
}

/* With no timeouts, the oldest job starts just when it would if no later one had passed it. With
 * timeouts, it starts by the time that its reservation named. */
START_TEST(passing_never_delays_the_oldest_job)
{
    uint64_t seed = (uint64_t)_i;
    const bool timed = _i % 2;
    int64_t oldest = 1, promised_to = 0, promised = 0, passes = 0;
    open_pools(64);
    while (last_job < 400) {
        if (count_queued() < 12)
            submit(random_ask(&seed, timed));
        else
            tick();
        while (oldest <= last_job && jobs[oldest].state != QUEUED)
            oldest++;
        if (oldest > last_job)
            continue;
        if (promised_to != oldest) {
            promised_to = oldest;
            REQUIRE(reservations_find(&ledger, oldest, &promised));
            for (promised = timed ? promised : ledger.now; !fits_at(promised, &jobs[oldest].need);)
                promised++;
        }
        REQUIRE(ledger.now < promised);
        passes += jobs[last_job].state == RUNNING && jobs[last_job].need.count > 0;
    }
    ck_assert_int_gt(passes, 0);
    close_pools();
}
END_TEST

static void disturb(uint64_t *seed)
{
    struct job *job = &jobs[1 + random_below(seed, last_job)];
    if (job->state == QUEUED && dispatcher_remove(job->pool->dispatcher, job->ticket))
        job->state = ENDED;
    pools[random_below(seed, POOLS)].paused = !random_below(seed, 6);
    dispatch();
}

START_TEST(nothing_is_overcommitted_and_every_job_runs)
{
    uint64_t seed = (uint64_t)_i;
    open_pools(1 + _i % 6);
    while (last_job < 300) {
        struct ask ask = random_ask(&seed, random_below(&seed, 2));
        ask.priority = (int)random_below(&seed, 3) - 1;
        submit(ask);
        disturb(&seed);
        for (int64_t ticks = random_below(&seed, 8); ticks > 0; ticks--)
            tick();
    }
    for (struct pool *pool = pools; pool < pools + POOLS; pool++)
        pool->paused = false;
    for (dispatch(); count_queued() > 0; tick())
        REQUIRE(!TAILQ_EMPTY(&ledger.holdings));
    close_pools();
}
END_TEST

START_TEST(a_large_job_starts_under_an_endless_stream_of_small_ones)
{
    uint64_t seed = (uint64_t)_i;
    int64_t large = 0;
    open_pools(2 + _i % 7);
    for (; !large || jobs[large].state == QUEUED; tick()) {
        for (int pool = 0; pool < POOLS; pool++) {
            const int64_t takes = 1 + random_below(&seed, 20), kind = random_below(&seed, 3);
            if (pool_queued(&pools[pool]) < 3)
                SUBMIT(CPUS(kind == 1), GPUS(kind == 2 ? 500 : 0), .takes = takes, .pool = pool,
                       .timeout = _i % 2 ? takes : 0);
        }
        if (ledger.now == 50)
            large = SUBMIT(CPUS(8), GPUS(4000), .takes = 1, .pool = _i % POOLS);
        REQUIRE(ledger.now < 200);
    }
    close_pools();
}
END_TEST

START_TEST(a_ticket_comes_back_from_its_entry)
{
    const struct ticket sorted[] = {TICKET_START,
                                    {1, .priority = 5},
                                    {INT64_C(1) << 33, .priority = 5},
                                    {INT64_MAX, .priority = 5},
                                    {1, .priority = -5},
                                    TICKET_END};
    for (size_t i = 0; i < 6; i++) {
        const struct set_entry entry = ticket_entry(sorted[i], TICKET_TAG_LAST);
        ck_assert(entry_ticket(&entry).id == sorted[i].id && entry_tag(&entry) == TICKET_TAG_LAST);
        ck_assert_int_eq(entry_ticket(&entry).priority, sorted[i].priority);
        ck_assert(i == 5 || set_entry_before(entry, ticket_entry(sorted[i + 1], 0)));
    }
}
END_TEST

START_TEST(a_forecast_is_careful_at_first_and_then_near_the_mean)
{
    struct peaks peaks = {0};
    ck_assert_int_eq(forecast_figure(&peaks, 100000), 25000);
    peaks_add(&peaks, 1000);
    ck_assert_int_eq(forecast_figure(&peaks, 100000), 1501);
    ck_assert_int_eq(forecast_figure(&peaks, 1200), 1200);
    for (int i = 0; i < 40; i++)
        peaks_add(&peaks, i % 2 ? 100 : 900);
    ck_assert_int_eq(forecast_figure(&peaks, 100000), 551);
    /* With room for few, one that is large is not evened out by the others. */
    ck_assert_int_gt(forecast_figure(&peaks, 2000), 700);
}
END_TEST

static struct holding *hold_memory(int64_t job, int64_t bytes, int64_t subject)
{
    ledger_hold(&ledger, &(struct holding){.job = job,
                                           .need = {NEVER_ENDS, subject, .count = 1,
                                                    .parts = {{RESOURCE_MEMORY, bytes}}},
                                           .started_at = job});
    return ledger_find(&ledger, job);
}

START_TEST(the_youngest_job_is_put_back_only_when_the_sum_is_too_much)
{
    open_pools(1);
    struct holding *first = hold_memory(1, 200, 7), *second = hold_memory(2, 200, 7);
    struct holding *fixed = hold_memory(3, 300, 0);
    ledger_note_memory(&ledger, first, 600);
    ledger_note_memory(&ledger, second, 100);
    ck_assert(!ledger_victim(&ledger) && ledger_free(&ledger, &fixed->need, RESOURCE_MEMORY) == 0);
    ledger_note_memory(&ledger, first, 601);
    ck_assert_ptr_eq(ledger_victim(&ledger), second);
    second->leaving = true;
    ck_assert_ptr_null(ledger_victim(&ledger));
    ledger.learned_room = 600;
    ck_assert_ptr_eq(ledger_victim(&ledger), first);
    ledger_release(&ledger, fixed);
    ck_assert_ptr_null(ledger_victim(&ledger));
    close_pools();
}
END_TEST

START_TEST(a_rate_holds_on_a_clock_of_milliseconds)
{
    static const int64_t each_second[] = {1, 7, 300, 5000};
    const int64_t rate = each_second[_i] * 3600, begin = 1000000000000;
    int64_t last = 0, starts = 0;
    for (int64_t now = begin; now < begin + 10000000; now += 1000)
        for (; rate_wait(rate, last, now) == 0; starts++)
            last = rate_note_start(rate, last, now);
    ck_assert_int_ge(starts, each_second[_i] * 10);
    ck_assert_int_le(starts, each_second[_i] * 10 + 1 + each_second[_i] / 500);
    ck_assert_int_eq(rate_wait(rate, last, begin), 0);
}
END_TEST

int main(void)
{
    Suite *suite = suite_create("resources");
    TCase *tests = tcase_create("resources");

    tcase_add_test(tests, a_job_passes_only_with_what_is_to_spare_in_any_order_of_ends);
    tcase_add_test(tests, a_job_passes_if_it_must_end_before_the_reserved_one_fits);
    tcase_add_test(tests, jobs_that_wait_for_a_card_leave_the_cpus_to_others);
    tcase_add_test(tests, each_resource_has_a_reservation_of_its_own);
    tcase_add_test(tests, fractions_fill_one_card_first);
    tcase_add_test(tests, a_worker_is_kept_for_a_job_that_waits_for_another_pool);
    tcase_add_test(tests, no_reservation_is_kept_for_a_job_that_cannot_use_it);
    tcase_add_test(tests, nothing_is_kept_for_a_job_that_fits_but_has_no_worker);
    tcase_add_test(tests, a_job_that_cannot_start_takes_a_place_in_the_queue);
    tcase_add_loop_test(tests, passing_never_delays_the_oldest_job, 0, 60);
    tcase_add_loop_test(tests, nothing_is_overcommitted_and_every_job_runs, 0, 60);
    tcase_add_loop_test(tests, a_large_job_starts_under_an_endless_stream_of_small_ones, 0, 42);
    tcase_add_test(tests, a_ticket_comes_back_from_its_entry);
    tcase_add_test(tests, a_forecast_is_careful_at_first_and_then_near_the_mean);
    tcase_add_test(tests, the_youngest_job_is_put_back_only_when_the_sum_is_too_much);
    tcase_add_loop_test(tests, a_rate_holds_on_a_clock_of_milliseconds, 0, 4);
    suite_add_tcase(suite, tests);
    return run_suite(suite);
}
