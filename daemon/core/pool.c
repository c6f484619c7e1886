#include "daemon/core/pool.h"

#define HIRE_DELAY_FIRST 50
#define HIRE_DELAY_MOST 5000

/* Where a ready job goes. */
enum route { ROUTE_HIRE, ROUTE_IDLE, ROUTE_QUEUE, ROUTE_NONE };

void pool_init(struct pool *pool, const struct pool_actions *actions,
               const struct pool_rules *rules)
{
    *pool = (struct pool){.actions = actions, .rules = *rules};
    TAILQ_INIT(&pool->busy);
    TAILQ_INIT(&pool->idle);
}

void pool_destroy(struct pool *pool)
{
    queue_free(&pool->queue);
}

static int64_t queued(const struct pool *pool)
{
    return (int64_t)queue_length(&pool->queue);
}

static bool frozen(const struct pool *pool)
{
    return pool->paused || pool->held || pool->door == DOOR_STOP;
}

int64_t pool_size(const struct pool *pool)
{
    return pool->workers - pool->borrowers;
}

static bool below_core(const struct pool *pool)
{
    return pool_size(pool) < pool->rules.core_size || pool_size(pool) == 0;
}

enum pool_state pool_state(const struct pool *pool)
{
    if (pool->door == DOOR_OPEN)
        return pool->paused ? POOL_PAUSED : POOL_RUNNING;
    if (pool->workers == 0 && queued(pool) == 0 && pool->waiting == 0)
        return POOL_TERMINATED;
    return pool->door == DOOR_STOP ? POOL_STOP : POOL_SHUTDOWN;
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

static uint32_t lowest_free_slot(const struct pool *pool)
{
    uint32_t word = 0;
    while (pool->slots[word] == UINT64_MAX)
        word++;
    return word * 64 + (uint32_t)__builtin_ctzll(~pool->slots[word]) + 1;
}

static void enlist(struct pool *pool, struct pool_worker *worker)
{
    mark_slot(pool, worker->slot, true);
    pool->running += worker->job != 0;
    TAILQ_INSERT_HEAD(worker->job ? &pool->busy : &pool->idle, worker, link);
    if (++pool->workers > pool->counters.largest)
        pool->counters.largest = pool->workers;
}

static void delist(struct pool *pool, struct pool_worker *worker)
{
    mark_slot(pool, worker->slot, false);
    pool->running -= worker->job != 0;
    TAILQ_REMOVE(worker->job ? &pool->busy : &pool->idle, worker, link);
    pool->workers--;
}

static void retire(struct pool *pool, struct pool_worker *worker)
{
    delist(pool, worker);
    pool->actions->retire(pool, worker);
}

static void back_off(struct pool *pool, int64_t now)
{
    const bool again =
        pool->hiring.delay > 0 && now - pool->hiring.failed_at <= 2L * HIRE_DELAY_MOST;
    const int64_t delay = again ? pool->hiring.delay * 2 : HIRE_DELAY_FIRST;
    pool->hiring.delay = delay < HIRE_DELAY_MOST ? delay : HIRE_DELAY_MOST;
    pool->hiring.failed_at = now;
    pool->hiring.retry_at = now + pool->hiring.delay;
}

/* Adds an idle worker, if it can. */
static bool hire(struct pool *pool, int64_t now)
{
    if (pool->hiring.retry_at || pool->workers == POOL_MAX_WORKERS)
        return false;
    const uint32_t slot = lowest_free_slot(pool);
    struct pool_worker *worker = pool->actions->hire(pool, slot);
    if (!worker) {
        back_off(pool, now);
        return false;
    }
    worker->slot = slot;
    worker->idle_since = now;
    enlist(pool, worker);
    pool->hiring.owed -= pool->hiring.owed > 0;
    return true;
}

static void run_on_idle(struct pool *pool, int64_t job)
{
    struct pool_worker *worker = TAILQ_FIRST(&pool->idle);
    delist(pool, worker);
    worker->job = job;
    enlist(pool, worker);
    pool->actions->run(pool, worker, job);
}

static bool backlog_wants_worker(const struct pool *pool, bool overflow)
{
    if (pool_size(pool) >= pool->rules.max_size)
        return false;
    return below_core(pool) || pool->rules.eager || pool->hiring.owed > 0 ||
           (overflow && queued(pool) > pool->rules.capacity);
}

/* Starts queued jobs. With `overflow`, jobs past the queue's capacity each earn a worker, as they
 * would have at submit. */
static void drain(struct pool *pool, bool overflow, int64_t now)
{
    while (!frozen(pool) && queued(pool) > 0) {
        const bool needs_worker = TAILQ_EMPTY(&pool->idle);
        if (needs_worker && !backlog_wants_worker(pool, overflow))
            return;
        const struct ticket head = queue_after(&pool->queue, TICKET_START);
        if ((pool->actions->may_start && !pool->actions->may_start(pool, head.id)) ||
            (needs_worker && !hire(pool, now)))
            return;
        queue_remove(&pool->queue, head);
        run_on_idle(pool, head.id);
    }
}

static bool wants_idle_worker(const struct pool *pool)
{
    return pool->door == DOOR_OPEN && !pool->held && pool_size(pool) < pool->rules.core_size;
}

static void catch_up(struct pool *pool, int64_t now)
{
    drain(pool, true, now);
    while (pool->hiring.owed > 0 && wants_idle_worker(pool) && hire(pool, now))
        continue;
    if (!pool->hiring.retry_at)
        pool->hiring.owed = 0;
}

static enum route route(const struct pool *pool)
{
    const bool has_room = queued(pool) < pool->rules.capacity;
    const int64_t vacancies = pool->rules.max_size - pool_size(pool);
    if (frozen(pool))
        return has_room ? ROUTE_QUEUE : ROUTE_NONE;
    if (below_core(pool) && !pool->hiring.retry_at)
        return ROUTE_HIRE;
    if (!TAILQ_EMPTY(&pool->idle))
        return ROUTE_IDLE;
    if (has_room && !(pool->rules.eager && vacancies > 0))
        return ROUTE_QUEUE;
    /* While no worker will start, the queue holds one job for each that is missing. */
    if (pool->hiring.retry_at)
        return has_room || queued(pool) - pool->rules.capacity < vacancies ? ROUTE_QUEUE
                                                                           : ROUTE_NONE;
    return vacancies > 0 ? ROUTE_HIRE : ROUTE_NONE;
}

static void place(struct pool *pool, struct ticket ticket, bool evictable, int64_t now)
{
    const enum route way = route(pool);
    if (way == ROUTE_HIRE)
        hire(pool, now);
    if ((way == ROUTE_HIRE || way == ROUTE_IDLE) && !TAILQ_EMPTY(&pool->idle))
        run_on_idle(pool, ticket.id);
    else
        queue_add(&pool->queue, ticket, evictable);
}

static enum verdict apply_policy(const struct pool *pool, const struct offer *offer)
{
    switch (offer->block ? POLICY_BLOCK : pool->rules.policy) {
    case POLICY_ABORT:
        break;
    case POLICY_CALLER_RUNS:
        return offer->caller_can_run && !frozen(pool) ? VERDICT_CALLER_RUNS : VERDICT_REJECTED;
    case POLICY_DISCARD:
        return VERDICT_DISCARDED;
    case POLICY_DISCARD_OLDEST: {
        const struct ticket victim = queue_victim(&pool->queue);
        return victim.id && victim.priority <= offer->ticket.priority ? VERDICT_ACCEPTED
                                                                      : VERDICT_DISCARDED;
    }
    case POLICY_BLOCK:
        return VERDICT_BLOCKED;
    }
    return VERDICT_REJECTED;
}

enum verdict pool_judge(const struct pool *pool, const struct offer *offer)
{
    if (pool->door != DOOR_OPEN) {
        const enum policy policy = offer->block ? POLICY_BLOCK : pool->rules.policy;
        return policy == POLICY_ABORT || policy == POLICY_BLOCK ? VERDICT_REJECTED
                                                                : VERDICT_DISCARDED;
    }
    if (offer->later || route(pool) != ROUTE_NONE)
        return VERDICT_ACCEPTED;
    return apply_policy(pool, offer);
}

enum verdict pool_submit(struct pool *pool, const struct offer *offer, int64_t now,
                         int64_t *evicted)
{
    const enum verdict verdict = pool_judge(pool, offer);
    *evicted = 0;
    pool->counters.rejected += verdict == VERDICT_REJECTED;
    pool->counters.discarded += verdict == VERDICT_DISCARDED;
    pool->counters.caller_runs += verdict == VERDICT_CALLER_RUNS;
    if (verdict != VERDICT_ACCEPTED || offer->later)
        return verdict;
    if (route(pool) == ROUTE_NONE) {
        const struct ticket victim = queue_victim(&pool->queue);
        queue_remove(&pool->queue, victim);
        pool->counters.discarded++;
        *evicted = victim.id;
    }
    place(pool, offer->ticket, true, now);
    return verdict;
}

void pool_admit(struct pool *pool, struct ticket ticket, int64_t now)
{
    place(pool, ticket, false, now);
}

bool pool_can_lend(const struct pool *pool, const struct pool_worker *lender)
{
    return !lender->borrower && !frozen(pool) && !pool->hiring.retry_at &&
           pool->workers < POOL_MAX_WORKERS;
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

void pool_lend(struct pool *pool, struct pool_worker *lender, struct ticket ticket, int64_t now)
{
    if ((pool->actions->may_start && !pool->actions->may_start(pool, ticket.id)) ||
        !hire(pool, now))
        return;
    pool_adopt_loan(pool, lender, TAILQ_FIRST(&pool->idle));
    queue_remove(&pool->queue, ticket);
    run_on_idle(pool, ticket.id);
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
    delist(pool, worker);
    worker->job = 0;
    worker->idle_since = now;
    enlist(pool, worker);
    if (leave_shared_place(pool, worker) || pool_size(pool) > pool->rules.max_size) {
        retire(pool, worker);
        return;
    }
    drain(pool, false, now);
    if (pool->door != DOOR_OPEN)
        pool_retire_idle(pool);
}

void pool_worker_died(struct pool *pool, struct pool_worker *worker, bool ran, int64_t now)
{
    pool->counters.completed += ran;
    delist(pool, worker);
    pool->hiring.owed += !leave_shared_place(pool, worker);
    /* It may be that no worker can live: do not spin. */
    if (!ran && worker->completed == 0 && !pool->hiring.retry_at)
        back_off(pool, now);
    catch_up(pool, now);
}

void pool_adopt(struct pool *pool, struct pool_worker *worker)
{
    enlist(pool, worker);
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
    drain(pool, false, now);
}

void pool_prestart(struct pool *pool, int64_t now)
{
    while (wants_idle_worker(pool) && hire(pool, now))
        continue;
    if (wants_idle_worker(pool))
        pool->hiring.owed = pool->rules.core_size - pool_size(pool);
}

void pool_set_paused(struct pool *pool, bool paused, int64_t now)
{
    const bool resumed = pool->paused && !paused;
    pool->paused = paused;
    if (resumed)
        catch_up(pool, now);
}

void pool_set_held(struct pool *pool, bool held, int64_t now)
{
    const bool resumed = pool->held && !held;
    pool->held = held;
    if (resumed)
        catch_up(pool, now);
}

void pool_resume(struct pool *pool, int64_t now)
{
    drain(pool, false, now);
}

void pool_retire_idle(struct pool *pool)
{
    while (!TAILQ_EMPTY(&pool->idle))
        retire(pool, TAILQ_FIRST(&pool->idle));
}

void pool_shutdown(struct pool *pool, bool stop)
{
    pool->door = stop || pool->door == DOOR_STOP ? DOOR_STOP : DOOR_SHUTDOWN;
    pool_retire_idle(pool);
}

void pool_reopen(struct pool *pool, int64_t now)
{
    const bool was_stopped = pool->door == DOOR_STOP;
    pool->door = DOOR_OPEN;
    if (was_stopped)
        catch_up(pool, now);
}

static int64_t keep_alive_deadline(const struct pool *pool)
{
    const struct pool_worker *oldest = TAILQ_LAST(&pool->idle, pool_workers);
    const bool may_retire = pool_size(pool) > pool->rules.core_size || pool->rules.core_timeout;
    if (!oldest || !may_retire || pool->rules.keep_alive > POOL_NEVER - oldest->idle_since)
        return POOL_NEVER;
    return oldest->idle_since + pool->rules.keep_alive;
}

int64_t pool_deadline(const struct pool *pool)
{
    const int64_t keep_alive = keep_alive_deadline(pool);
    const int64_t retry = pool->hiring.retry_at;
    return retry && retry < keep_alive ? retry : keep_alive;
}

void pool_tick(struct pool *pool, int64_t now)
{
    if (pool->hiring.retry_at && pool->hiring.retry_at <= now) {
        pool->hiring.retry_at = 0;
        catch_up(pool, now);
    }
    while (TAILQ_LAST(&pool->idle, pool_workers) && keep_alive_deadline(pool) <= now)
        retire(pool, TAILQ_LAST(&pool->idle, pool_workers));
}
