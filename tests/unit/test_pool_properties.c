/* Random events on a pool, beside a ledger of where each job is. The loop index is the seed. */
#include <string.h>

#include "daemon/core/lineup.h"
#include "tests/unit/pool_rig.h"
#include "tests/unit/random.h"

#define STEPS 300
#define POOLS_A_SEED 100

enum place { REFUSED, OFFERED, LATER, QUEUED, RUNNING, ENDED, DROPPED };

static struct rig rig;
static struct pool *const pool = &rig.pool;
static uint64_t seed;
static struct {
    struct {
        enum place place;
        int32_t priority;
        bool evictable;
    } jobs[STEPS + 1];
    int64_t verdicts[VERDICT_BLOCKED + 1], evictions, largest;
} ledger;

static int64_t roll(int64_t bound)
{
    return random_below(&seed, bound);
}

static struct ticket ticket_of(int64_t job)
{
    return (struct ticket){job, .priority = ledger.jobs[job].priority};
}

static int64_t count(enum place place)
{
    int64_t found = 0;
    for (int64_t job = 1; job <= rig.last_job; job++)
        found += ledger.jobs[job].place == place;
    return found;
}

/* A random job that is there, or 0. */
static int64_t any(enum place place)
{
    const int64_t total = count(place);
    int64_t skip = total ? roll(total) : 0;
    for (int64_t job = 1; job <= rig.last_job; job++)
        if (ledger.jobs[job].place == place && skip-- == 0)
            return job;
    return 0;
}

static bool starts_nothing(void)
{
    return pool->paused || pool->frozen || pool->shutdown == SHUTDOWN_NOW;
}

static struct pool_rules random_rules(void)
{
    static const int64_t capacities[] = {0, 1, 2, 4, UNBOUNDED};
    struct pool_rules rules = {.core_size = roll(4)};

    rules.max_size = rules.core_size + roll(3);
    rules.max_size += rules.max_size == 0;
    rules.keep_alive = roll(4) ? roll(500) : POOL_NEVER;
    rules.capacity = capacities[roll(5)];
    rules.core_timeout = roll(4) == 0;
    rules.eager = roll(3) == 0;
    rules.policy = (enum policy)roll(POLICY_BLOCK + 1);
    return rules;
}

/* Only a job that is being submitted may overtake the queue. */
static void on_run(struct rig *unused, int64_t job)
{
    (void)unused;
    REQUIRE(!starts_nothing());
    REQUIRE(ledger.jobs[job].place == OFFERED || ledger.jobs[job].place == QUEUED);
    for (int64_t other = 1; other <= rig.last_job && ledger.jobs[job].place == QUEUED; other++)
        if (ledger.jobs[other].place == QUEUED)
            REQUIRE(!ticket_before(ticket_of(other), ticket_of(job)));
    ledger.jobs[job].place = RUNNING;
}

static void evict(int64_t victim, int64_t newcomer)
{
    REQUIRE(pool->rules.policy == POLICY_DISCARD_OLDEST);
    REQUIRE(ledger.jobs[victim].place == QUEUED && ledger.jobs[victim].evictable);
    REQUIRE(ledger.jobs[victim].priority <= ledger.jobs[newcomer].priority);
    for (int64_t job = 1; job < newcomer; job++)
        if (ledger.jobs[job].place == QUEUED && ledger.jobs[job].evictable)
            REQUIRE(ledger.jobs[job].priority >= ledger.jobs[victim].priority + (job < victim));
    ledger.jobs[victim].place = DROPPED;
    ledger.evictions++;
}

static void submit(void)
{
    const int64_t job = rig.last_job + 1, queued = count(QUEUED);
    const bool has_worker = !starts_nothing() && pool->running < pool->rules.max_size;
    const bool has_room = queued < pool->rules.capacity, was_failing = pool->spawning.retry_at;
    struct offer offer = {.ticket.priority = (int32_t)roll(3) - 1};

    offer.later = roll(6) == 0;
    offer.caller_can_run = roll(4) != 0;
    offer.block = roll(10) == 0;
    ledger.jobs[job].place = OFFERED;
    ledger.jobs[job].priority = offer.ticket.priority;
    ledger.jobs[job].evictable = !offer.later;

    const enum verdict verdict = rig_offer(&rig, offer);
    ledger.verdicts[verdict]++;
    if (pool->shutdown)
        REQUIRE(verdict == VERDICT_REJECTED || verdict == VERDICT_DISCARDED);
    else if (offer.later || has_room || (has_worker && !was_failing))
        REQUIRE(verdict == VERDICT_ACCEPTED && !rig.evicted);
    else if (!has_worker)
        REQUIRE(verdict != VERDICT_ACCEPTED || rig.evicted);
    if (rig.evicted)
        evict(rig.evicted, job);
    if (ledger.jobs[job].place == OFFERED)
        ledger.jobs[job].place = verdict != VERDICT_ACCEPTED ? REFUSED
                                 : offer.later               ? LATER
                                                             : QUEUED;
    pool->waiting = count(LATER);
    REQUIRE(has_room || count(QUEUED) <= queued || pool->spawning.retry_at);
}

static void arrive(int64_t job)
{
    if (!job)
        return;
    ledger.jobs[job].place = QUEUED;
    rig_arrive(&rig, ticket_of(job));
}

static void finish(int64_t job)
{
    if (!job)
        return;
    ledger.jobs[job].place = ENDED;
    rig_finish(&rig, job);
}

static void cancel(int64_t job)
{
    if (!job)
        return;
    REQUIRE(dispatcher_remove(pool->dispatcher, ticket_of(job)));
    ledger.jobs[job].place = DROPPED;
}

static void kill_worker(struct pool_worker *worker)
{
    if (!worker)
        return;
    const int64_t job = worker->job;
    const bool ran = job && roll(2);
    if (job) {
        ledger.jobs[job].place = ran ? ENDED : QUEUED;
        ledger.jobs[job].evictable = false;
    }
    if (job && !ran)
        dispatcher_add(pool->dispatcher, ticket_of(job), NULL, false);
    rig_kill(&rig, worker, ran);
}

static void administer(void)
{
    const struct pool_rules rules = random_rules();
    switch (roll(8)) {
    case 0:
        rig_prestart(&rig);
        break;
    case 1:
        rig_pause(&rig, roll(3) == 0);
        break;
    case 2:
        pool->frozen = roll(5) ? WAIT_NONE : WAIT_STOPPING;
        break;
    case 3:
        rig.spawning_fails = roll(3) == 0;
        break;
    case 4:
        if (roll(4))
            rig_shut_down(&rig, SHUTDOWN_NONE);
        else
            rig_shut_down(&rig, roll(3) ? SHUTDOWN_ORDERLY : SHUTDOWN_NOW);
        break;
    default:
        pool_configure(pool, &rules, rig.now);
    }
    rig_dispatch(&rig);
}

static void step(void)
{
    const int64_t event = roll(20);
    if (event < 8)
        submit();
    else if (event < 12)
        finish(any(RUNNING));
    else if (event == 12)
        arrive(any(LATER));
    else if (event == 13)
        cancel(any(QUEUED));
    else if (event == 14)
        kill_worker(rig.workers[1 + roll(4)]);
    else if (event < 17)
        rig_advance(&rig, roll(400));
    else
        administer();
}

static void check_books(void)
{
    int64_t workers = 0, listed = 0;

    for (int slot = 1; slot <= RIG_SLOTS; slot++) {
        const struct pool_worker *worker = rig.workers[slot];
        workers += worker != NULL;
        REQUIRE(!worker || !worker->job || ledger.jobs[worker->job].place == RUNNING);
    }
    for (struct ticket at = rig_head(&rig); at.id; at = dispatcher_after(pool->dispatcher, at)) {
        REQUIRE(ledger.jobs[at.id].place == QUEUED);
        REQUIRE(lineup_position(dispatcher_turns(pool->dispatcher), at) == ++listed);
        REQUIRE(pool_why(pool, at) != WAIT_NONE);
    }
    ledger.largest = workers > ledger.largest ? workers : ledger.largest;
    REQUIRE(pool->workers == workers && pool->counters.largest >= ledger.largest);
    REQUIRE(pool->running == count(RUNNING) && listed == count(QUEUED));
    REQUIRE(pool->counters.completed == count(ENDED));
    REQUIRE(pool->counters.rejected == ledger.verdicts[VERDICT_REJECTED]);
    REQUIRE(pool->counters.caller_runs == ledger.verdicts[VERDICT_CALLER_RUNS]);
    REQUIRE(pool->counters.discarded == ledger.verdicts[VERDICT_DISCARDED] + ledger.evictions);
}

static void check_progress(void)
{
    const bool has_idle = pool->workers > pool->running;

    REQUIRE(!has_idle || (!pool->shutdown && pool->workers <= pool->rules.max_size));
    if (count(QUEUED) == 0 || starts_nothing())
        return;
    REQUIRE(!has_idle);
    if (pool->spawning.retry_at)
        REQUIRE(pool_deadline(pool) != POOL_NEVER);
    else
        REQUIRE(pool->workers > 0 && pool->workers >= (pool->rules.eager ? pool->rules.max_size
                                                                         : pool->rules.core_size));
}

/* Once nothing stands in the way, every accepted job runs and the pool can terminate. */
static void run_out(void)
{
    rig.spawning_fails = false;
    rig_shut_down(&rig, SHUTDOWN_NONE);
    rig_pause(&rig, false);
    pool->frozen = WAIT_NONE;
    rig_shut_down(&rig, SHUTDOWN_ORDERLY);
    while (count(LATER))
        arrive(any(LATER));
    rig_advance(&rig, 60000);
    while (count(RUNNING))
        finish(any(RUNNING));
    check_books();
    REQUIRE(count(QUEUED) == 0 && pool_state(pool) == POOL_TERMINATED);
    REQUIRE(pool_deadline(pool) == POOL_NEVER);
}

START_TEST(invariants_hold)
{
    seed = (uint64_t)_i;
    for (int round = 0; round < POOLS_A_SEED; round++) {
        memset(&ledger, 0, sizeof ledger);
        rig_open(&rig, random_rules());
        rig.on_run = on_run;
        for (int index = 0; index < STEPS; index++) {
            step();
            check_books();
            check_progress();
        }
        run_out();
        rig_close(&rig);
    }
}

int main(void)
{
    Suite *suite = suite_create("pool_properties");
    TCase *tests = tcase_create("random");

    tcase_add_loop_test(tests, invariants_hold, 0, 10);
    suite_add_tcase(suite, tests);
    return run_suite(suite);
}
