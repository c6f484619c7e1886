#include "daemon/core/pool.h"

#include <sys/param.h>

#include "daemon/core/lineup.h"

#define SPAWN_DELAY_FIRST 50
#define SPAWN_DELAY_MOST 5000
/* So many jobs are tried behind one that outlasts every ready worker. */
#define PASSING_MOST 64

void pool_init(struct pool *pool, const struct pool_rules *rules, struct ledger *ledger)
{
    *pool = (struct pool){.rules = *rules, .ledger = ledger, .dispatcher = dispatcher_new(ledger)};
    TAILQ_INIT(&pool->busy);
    TAILQ_INIT(&pool->idle);
    TAILQ_INIT(&pool->retired);
}

void pool_destroy(struct pool *pool)
{
    dispatcher_free(pool->dispatcher);
}

int64_t pool_queued(const struct pool *pool)
{
    return dispatcher_length(pool->dispatcher);
}

int64_t pool_size(const struct pool *pool)
{
    return pool->workers - pool->borrowers;
}

enum pool_state pool_state(const struct pool *pool)
{
    if (!pool->shutdown)
        return pool->paused ? POOL_PAUSED : POOL_RUNNING;
    if (pool->workers == 0 && pool_queued(pool) == 0 && pool->waiting == 0)
        return POOL_TERMINATED;
    return pool->shutdown == SHUTDOWN_NOW ? POOL_STOP : POOL_SHUTDOWN;
}

const char *pool_state_name(enum pool_state state)
{
    static const char *const names[] = {"running", "paused", "shutdown", "stop", "terminated"};
    return names[state];
}

static void mark_slot(struct pool *pool, uint32_t slot, bool taken)
{
    const uint64_t bit = UINT64_C(1) << ((slot - 1) % 64);
    uint64_t *word = &pool->slots[(slot - 1) / 64];
    *word = taken ? *word | bit : *word & ~bit;
}

uint32_t pool_highest_slot(const struct pool *pool)
{
    for (uint32_t word = POOL_MAX_WORKERS / 64; word-- > 0;)
        if (pool->slots[word])
            return word * 64 + 64 - (uint32_t)__builtin_clzll(pool->slots[word]);
    return 0;
}

uint32_t pool_free_slot(const struct pool *pool)
{
    uint32_t word = 0;
    while (pool->slots[word] == UINT64_MAX)
        word++;
    return word * 64 + (uint32_t)__builtin_ctzll(~pool->slots[word]) + 1;
}

static void link_worker(struct pool *pool, struct pool_worker *worker)
{
    mark_slot(pool, worker->slot, true);
    pool->running += worker->job != 0;
    pool->starting += worker->starting && !worker->job;
    if (worker->starting && !worker->job)
        TAILQ_INSERT_TAIL(&pool->idle, worker, link);
    else
        TAILQ_INSERT_HEAD(worker->job ? &pool->busy : &pool->idle, worker, link);
    if (++pool->workers > pool->counters.largest)
        pool->counters.largest = pool->workers;
}

static void unlink_worker(struct pool *pool, struct pool_worker *worker)
{
    mark_slot(pool, worker->slot, false);
    pool->running -= worker->job != 0;
    pool->starting -= worker->starting && !worker->job;
    TAILQ_REMOVE(worker->job ? &pool->busy : &pool->idle, worker, link);
    pool->workers--;
}

static void set_job(struct pool *pool, struct pool_worker *worker, int64_t job)
{
    unlink_worker(pool, worker);
    worker->job = job;
    link_worker(pool, worker);
}

static void retire(struct pool *pool, struct pool_worker *worker)
{
    unlink_worker(pool, worker);
    worker->removed = true;
    TAILQ_INSERT_TAIL(&pool->retired, worker, link);
}

enum wait_reason pool_standstill(const struct pool *pool)
{
    if (pool->frozen)
        return pool->frozen;
    if (pool->paused)
        return WAIT_PAUSED;
    return pool->shutdown == SHUTDOWN_NOW ? WAIT_BULK_CHANGE : WAIT_NONE;
}

static bool can_spawn(const struct pool *pool)
{
    return !pool->spawning.retry_at && pool->workers < POOL_MAX_WORKERS;
}

static bool below_core(const struct pool *pool)
{
    return pool_size(pool) < pool->rules.core_size || pool_size(pool) == 0;
}

static bool has_ready_worker(const struct pool *pool)
{
    return pool->workers - pool->running > pool->starting;
}

/* The queued jobs beyond one for each worker that is starting. */
static int64_t backlog(const struct pool *pool)
{
    return pool_queued(pool) - pool->starting;
}

/* Why the pool adds no worker. */
static enum wait_reason growth_limit(const struct pool *pool)
{
    if (pool->spawning.retry_at)
        return pool->spawning.refused && pool->running ? WAIT_ALLOCATION : WAIT_NO_WORKER;
    if (pool_size(pool) >= pool->rules.max_size || !can_spawn(pool))
        return WAIT_MAX_SIZE;
    const bool grows = below_core(pool) || pool->rules.eager || pool->spawning.owed > 0 ||
                       backlog(pool) > pool->rules.capacity;
    return grows ? WAIT_NONE : WAIT_CORE_SIZE;
}

/* Why no queued job can have a worker now. */
static enum wait_reason shortage(const struct pool *pool)
{
    if (pool_standstill(pool) || has_ready_worker(pool))
        return pool_standstill(pool);
    return pool->starting && (backlog(pool) <= 0 || growth_limit(pool)) ? WAIT_ALLOCATION
                                                                        : growth_limit(pool);
}

/* The idle worker for a job, or NULL. One that was too short for it even when new gets it too, and
 * fails it, since no other would do better. */
static struct pool_worker *worker_for(const struct pool *pool, int64_t job, int64_t now)
{
    struct pool_worker *worker = TAILQ_FIRST(&pool->idle);
    if (!pool->rules.allocates || !worker)
        return worker;
    const int64_t timeout = worker->starting || worker->ends_at == POOL_NEVER
                                ? 0
                                : pool->timeout_of(pool->gate.context, job);
    while (worker && !worker->starting &&
           (worker->ends_at <= now || (timeout > worker->ends_at - now && timeout <= worker->span)))
        worker = TAILQ_NEXT(worker, link);
    return worker && !worker->starting ? worker : NULL;
}

bool pool_is_steady(const struct pool *pool)
{
    return !pool_standstill(pool) && TAILQ_EMPTY(&pool->idle) && pool->borrowers == 0 &&
           pool_size(pool) <= pool->rules.max_size;
}

static struct supply supply_of(const struct pool *pool)
{
    const struct pool_rules *rules = &pool->rules;
    const int64_t most = rules->eager ? rules->max_size : MAX(rules->core_size, pool_size(pool));
    return (struct supply){shortage(pool), pool->newcomer, pool->gate,
                           .last_worker =
                               rules->slow_rate || pool->running - pool->borrowers + 1 >= most,
                           .slow_rate = rules->slow_rate};
}

static uint64_t choose_cards(const struct pool *pool, const struct need *need)
{
    const int64_t amount = need ? need_amount(need, RESOURCE_GPUS) : 0;
    return amount ? ledger_choose_cards(pool->ledger, pool->ledger->card_held, amount) : 0;
}

enum wait_reason pool_why(const struct pool *pool, struct ticket ticket)
{
    const struct supply supply = supply_of(pool);
    const enum wait_reason reason = dispatcher_why(pool->dispatcher, &supply, ticket);
    return !reason && pool->starting ? WAIT_ALLOCATION : reason;
}

/* An allocation that would only be given back again is not replaced. */
static bool wants_replacements(const struct pool *pool)
{
    return !pool->rules.allocates || !pool->rules.core_timeout || pool_queued(pool) > 0;
}

static bool wants_idle_worker(const struct pool *pool)
{
    return !pool->shutdown && !pool->frozen && pool_size(pool) < pool->rules.core_size;
}

static struct pool_action pass_first_job(struct pool *pool, const struct supply *supply,
                                         int64_t now)
{
    AUTO_LINEUP struct lineup lineup = {0};
    for (int tried = 0; tried < PASSING_MOST; tried++) {
        const struct ticket next = lineup_next(&lineup, dispatcher_turns(pool->dispatcher));
        struct pool_worker *worker = next.id ? worker_for(pool, next.id, now) : NULL;
        if (worker && !dispatcher_check(pool->dispatcher, supply, next, NULL))
            return (struct pool_action){ACTION_START, next, .worker = worker};
    }
    return (struct pool_action){ACTION_NONE};
}

/* For a job that could start, but that no ready worker will outlast. One of those makes way for a
 * new worker. The others take later jobs, and make way too if there are none for them. */
static struct pool_action next_without_worker(struct pool *pool, const struct supply *supply,
                                              int64_t now)
{
    if (!has_ready_worker(pool))
        return (struct pool_action){.kind = ACTION_SPAWN};
    const bool may_replace = can_spawn(pool) && backlog(pool) > 0;
    const struct pool_action passing = pool->starting || !may_replace
                                           ? pass_first_job(pool, supply, now)
                                           : (struct pool_action){ACTION_NONE};
    if (passing.kind || !may_replace)
        return passing;
    struct pool_worker *shortest = TAILQ_FIRST(&pool->idle), *worker;
    TAILQ_FOREACH (worker, &pool->idle, link)
        if (!worker->starting && worker->ends_at < shortest->ends_at)
            shortest = worker;
    retire(pool, shortest);
    return (struct pool_action){.kind = ACTION_SPAWN};
}

/* Two rules here are the JDK's. A worker that a submit makes available goes to that very job, even
 * past a full queue. And below core_size a new job gets a new worker, even if another is idle. */
static struct pool_action next_start(struct pool *pool, int64_t now)
{
    if (pool_standstill(pool))
        dispatcher_give_up_reservations(pool->dispatcher);
    const struct supply supply = supply_of(pool);
    const struct ticket next = dispatcher_next(pool->dispatcher, &supply);
    pool->newcomer = (struct ticket){0};
    pool->arrivals &= next.id != 0;
    const bool spawns =
        !pool->rules.allocates && pool->arrivals && below_core(pool) && can_spawn(pool);
    struct pool_worker *worker = spawns || !next.id ? NULL : worker_for(pool, next.id, now);
    if (next.id && !worker && pool->rules.allocates)
        return next_without_worker(pool, &supply, now);
    return (struct pool_action){
        .kind = next.id ? ACTION_START : ACTION_NONE,
        .ticket = next,
        .worker = worker,
        .cards = choose_cards(pool, dispatcher_need(pool->dispatcher, next)),
    };
}

struct pool_action pool_next(struct pool *pool, int64_t now)
{
    if (pool->spawning.retry_at <= now)
        pool->spawning.retry_at = 0;
    const struct pool_action start = next_start(pool, now);
    if (start.kind)
        return start;
    if (pool->spawning.refused && !wants_replacements(pool))
        pool->spawning.owed = 0;
    if (pool->spawning.owed > 0 && wants_idle_worker(pool) && can_spawn(pool))
        return (struct pool_action){.kind = ACTION_SPAWN};
    if (!pool->spawning.retry_at)
        pool->spawning.owed = 0;
    if (pool->frozen || (pool->shutdown && !(pool->rules.allocates && pool_queued(pool))))
        pool_retire_idle(pool);
    struct pool_worker *retired = TAILQ_FIRST(&pool->retired);
    if (retired)
        TAILQ_REMOVE(&pool->retired, retired, link);
    return (struct pool_action){retired ? ACTION_RETIRE : ACTION_NONE, .worker = retired};
}

void pool_add_worker(struct pool *pool, struct pool_worker *worker, int64_t now)
{
    worker->idle_since = now;
    link_worker(pool, worker);
    pool->spawning.owed -= pool->spawning.owed > 0;
    if (pool->spawning.refused)
        pool_spawn_failed(pool, now);
}

void pool_set_refused(struct pool *pool, bool refused, int64_t now)
{
    if (refused && !pool->spawning.retry_at)
        pool_spawn_failed(pool, now);
    if (!refused && pool->spawning.refused)
        pool->spawning.retry_at = 0;
    pool->spawning.refused = refused;
}

void pool_worker_ready(struct pool *pool, struct pool_worker *worker, int64_t ends_at, int64_t span,
                       int64_t now)
{
    worker->ends_at = ends_at;
    worker->span = span;
    if (!worker->starting)
        return;
    unlink_worker(pool, worker);
    worker->starting = false;
    worker->idle_since = now;
    link_worker(pool, worker);
}

void pool_spawn_failed(struct pool *pool, int64_t now)
{
    const bool again =
        pool->spawning.delay > 0 && now - pool->spawning.failed_at <= 2L * SPAWN_DELAY_MOST;
    const int64_t delay = again ? pool->spawning.delay * 2 : SPAWN_DELAY_FIRST;
    pool->spawning.delay = delay < SPAWN_DELAY_MOST ? delay : SPAWN_DELAY_MOST;
    pool->spawning.failed_at = now;
    pool->spawning.retry_at = now + pool->spawning.delay;
}

void pool_started(struct pool *pool, const struct pool_action *action)
{
    if (action->lender)
        pool_adopt_loan(pool, action->lender, action->worker);
    dispatcher_take(pool->dispatcher, action->ticket);
    set_job(pool, action->worker, action->ticket.id);
}

void pool_enqueue(struct pool *pool, struct ticket ticket, const struct need *need, bool evictable)
{
    dispatcher_add(pool->dispatcher, ticket, need, evictable);
    pool->arrivals = true;
}

/* Whether one more job would get a worker or a place in the queue. */
static bool has_room(const struct pool *pool, const struct offer *offer)
{
    const int64_t excess = MAX(backlog(pool), -1) - pool->rules.capacity;
    const int64_t vacancies = pool->rules.max_size - pool_size(pool);
    if (excess < 0 || pool_standstill(pool))
        return excess < 0;
    const struct supply supply = supply_of(pool);
    if (dispatcher_check(pool->dispatcher, &supply, offer->ticket, offer->need) >= WAIT_RESOURCES)
        return false;
    /* While no worker will start, the queue holds one job for each that is missing. */
    return has_ready_worker(pool) || vacancies > (pool->spawning.retry_at ? excess : 0);
}

static enum verdict apply_policy(const struct pool *pool, enum policy policy,
                                 const struct offer *offer)
{
    switch (policy) {
    case POLICY_ABORT:
        break;
    case POLICY_CALLER_RUNS:
        return offer->caller_can_run && !pool_standstill(pool) ? VERDICT_CALLER_RUNS
                                                               : VERDICT_REJECTED;
    case POLICY_DISCARD:
        return VERDICT_DISCARDED;
    case POLICY_DISCARD_OLDEST: {
        const struct ticket victim = dispatcher_victim(pool->dispatcher);
        return victim.id && dispatcher_makes_way(pool->dispatcher, victim, offer->ticket)
                   ? VERDICT_ACCEPTED
                   : VERDICT_DISCARDED;
    }
    case POLICY_BLOCK:
        return VERDICT_BLOCKED;
    }
    return VERDICT_REJECTED;
}

enum verdict pool_judge(const struct pool *pool, const struct offer *offer)
{
    const enum policy policy = offer->block ? POLICY_BLOCK : pool->rules.policy;
    if (pool->shutdown)
        return policy == POLICY_ABORT || policy == POLICY_BLOCK ? VERDICT_REJECTED
                                                                : VERDICT_DISCARDED;
    return offer->later || has_room(pool, offer) ? VERDICT_ACCEPTED
                                                 : apply_policy(pool, policy, offer);
}

enum verdict pool_submit(struct pool *pool, const struct offer *offer, int64_t *evicted)
{
    const enum verdict verdict = pool_judge(pool, offer);
    *evicted = 0;
    pool->counters.rejected += verdict == VERDICT_REJECTED;
    pool->counters.discarded += verdict == VERDICT_DISCARDED;
    pool->counters.caller_runs += verdict == VERDICT_CALLER_RUNS;
    if (verdict != VERDICT_ACCEPTED || offer->later)
        return verdict;
    if (!has_room(pool, offer)) {
        const struct ticket victim = dispatcher_victim(pool->dispatcher);
        dispatcher_remove(pool->dispatcher, victim);
        pool->counters.discarded++;
        *evicted = victim.id;
    }
    pool_enqueue(pool, offer->ticket, offer->need, true);
    pool->newcomer = offer->ticket;
    return verdict;
}

bool pool_can_lend(const struct pool *pool, const struct pool_worker *lender)
{
    return !lender->borrower && !pool_standstill(pool) && can_spawn(pool);
}

static enum wait_reason check_beside_workers(const struct pool *pool, struct ticket ticket,
                                             const struct need *need)
{
    return dispatcher_check(pool->dispatcher, &(struct supply){.gate = pool->gate, .lent = true},
                            ticket, need);
}

struct pool_action pool_lend(const struct pool *pool, struct pool_worker *lender,
                             struct ticket ticket)
{
    const struct need *need = dispatcher_need(pool->dispatcher, ticket);
    const bool starts = pool_can_lend(pool, lender) && !check_beside_workers(pool, ticket, need);
    return (struct pool_action){starts ? ACTION_START : ACTION_NONE, ticket, .lender = lender,
                                .cards = choose_cards(pool, need)};
}

/* Cards that nobody has are preferred to the holders'. */
struct pool_action pool_sponsor(const struct pool *pool, struct ticket ticket,
                                const struct holding *const *holders, size_t count,
                                struct pool_worker *lender)
{
    const struct need *need = dispatcher_need(pool->dispatcher, ticket);
    const bool borrows = shortage(pool) || dispatcher_is_at_limit(pool->dispatcher, ticket);
    struct pool_action action = {ACTION_NONE, ticket, TAILQ_FIRST(&pool->idle),
                                 borrows ? lender : NULL, choose_cards(pool, need)};
    if (pool->rules.allocates || (borrows && !(lender && pool_can_lend(pool, lender))) ||
        check_beside_workers(pool, ticket, NULL))
        return action;
    for (size_t i = 0; i < count; i++)
        ledger_count(pool->ledger, holders[i], -1);
    if (!need || ledger_lacks(pool->ledger, need) == NO_RESOURCE)
        action.kind = ACTION_START;
    action.cards = action.cards ? action.cards : choose_cards(pool, need);
    for (size_t i = 0; i < count; i++)
        ledger_count(pool->ledger, holders[i], 1);
    return action;
}

enum wait_reason pool_obstacle(const struct pool *pool, struct ticket ticket,
                               const struct need *need)
{
    const struct supply supply = supply_of(pool);
    return supply.shortage ? supply.shortage
                           : dispatcher_check(pool->dispatcher, &supply, ticket, need);
}

struct pool_action pool_force(const struct pool *pool, struct ticket ticket,
                              const struct need *need, int64_t now)
{
    struct pool_action action = {ACTION_NONE, ticket, worker_for(pool, ticket.id, now),
                                 .cards = choose_cards(pool, need)};
    if (!pool->frozen && (action.worker || can_spawn(pool)) &&
        (action.cards || !need || !need_amount(need, RESOURCE_GPUS)))
        action.kind = ACTION_START;
    return action;
}

bool pool_adopt_loan(struct pool *pool, struct pool_worker *lender, struct pool_worker *borrower)
{
    const struct pool_worker *owner = lender;
    while (owner->lender)
        owner = owner->lender;
    if (borrower->lender || borrower == owner)
        return false;
    lender->borrower = borrower;
    borrower->lender = lender;
    pool->borrowers++;
    return true;
}

/* Leaves the place to the others that share it. False if there are none. */
static bool leave_shared_place(struct pool *pool, struct pool_worker *worker)
{
    if (!worker->lender && !worker->borrower)
        return false;
    if (worker->lender)
        worker->lender->borrower = worker->borrower;
    if (worker->borrower)
        worker->borrower->lender = worker->lender;
    worker->lender = worker->borrower = NULL;
    pool->borrowers--;
    return true;
}

void pool_job_ended(struct pool *pool, struct pool_worker *worker, int64_t now)
{
    pool->counters.completed++;
    worker->completed++;
    worker->idle_since = now;
    set_job(pool, worker, 0);
    if (leave_shared_place(pool, worker) || pool_size(pool) > pool->rules.max_size)
        retire(pool, worker);
}

void pool_worker_died(struct pool *pool, struct pool_worker *worker, bool ran, int64_t now)
{
    pool->counters.completed += ran;
    unlink_worker(pool, worker);
    worker->removed = true;
    pool->spawning.owed += !leave_shared_place(pool, worker) && wants_replacements(pool);
    /* It may be that no worker can live: do not spin. */
    if (!ran && worker->completed == 0 && !pool->spawning.retry_at)
        pool_spawn_failed(pool, now);
}

void pool_configure(struct pool *pool, const struct pool_rules *rules, int64_t now)
{
    const bool restart_keep_alive = rules->core_size < pool->rules.core_size ||
                                    (rules->core_timeout && !pool->rules.core_timeout);
    pool->rules = *rules;
    while (pool_size(pool) > rules->max_size && !TAILQ_EMPTY(&pool->idle))
        retire(pool, TAILQ_LAST(&pool->idle, pool_workers));
    struct pool_worker *worker;
    TAILQ_FOREACH (worker, &pool->idle, link)
        if (restart_keep_alive)
            worker->idle_since = now;
}

void pool_prestart(struct pool *pool)
{
    if (wants_idle_worker(pool))
        pool->spawning.owed = pool->rules.core_size - pool_size(pool);
}

void pool_retire_idle(struct pool *pool)
{
    while (!TAILQ_EMPTY(&pool->idle))
        retire(pool, TAILQ_FIRST(&pool->idle));
}

/* Those that are starting are not idle while jobs wait for them. */
static struct pool_worker *next_to_expire(const struct pool *pool)
{
    struct pool_worker *last = TAILQ_LAST(&pool->idle, pool_workers);
    while (last && last->starting && backlog(pool) >= 0)
        last = TAILQ_PREV(last, pool_workers, link);
    return last;
}

static int64_t keep_alive_deadline(const struct pool *pool)
{
    const struct pool_worker *oldest = next_to_expire(pool);
    const bool may_retire = pool_size(pool) > pool->rules.core_size || pool->rules.core_timeout;
    if (!oldest || !may_retire || pool->rules.keep_alive > POOL_NEVER - oldest->idle_since)
        return POOL_NEVER;
    return oldest->idle_since + pool->rules.keep_alive;
}

void pool_expire_idle(struct pool *pool, int64_t now)
{
    while (next_to_expire(pool) && keep_alive_deadline(pool) <= now)
        retire(pool, next_to_expire(pool));
}

int64_t pool_deadline(const struct pool *pool)
{
    const int64_t keep_alive = keep_alive_deadline(pool);
    const int64_t retry = pool->spawning.retry_at;
    return retry && retry < keep_alive ? retry : keep_alive;
}
