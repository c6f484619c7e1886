#include "daemon/engine/loans.h"

#include <stdlib.h>

#include "common/limits.h"
#include "daemon/engine/batch_limits.h"
#include "daemon/engine/context.h"
#include "daemon/engine/dispatch.h"
#include "daemon/engine/job_counts.h"
#include "daemon/engine/job_ids.h"
#include "daemon/engine/jobs.h"
#include "daemon/engine/resources.h"
#include "daemon/engine/watch.h"
#include "daemon/engine/workers.h"
#include "daemon/store/batches.h"
#include "daemon/store/edges.h"

#define REST_LEAST 10
#define REST_FACTOR 10

/* A job that waits. Its pool and worker are valid only while it has a loan. */
struct lender {
    LIST_ENTRY(lender) link;
    LIST_HEAD(, loan) loans;
    struct watch watch;
    struct hosted_pool *pool;
    struct pool_worker *worker;
};

static LIST_HEAD(, lender) lenders;
static int64_t lender_count;
/* The search for jobs that are awaited only by way of others reads the store, so it rests. */
static int64_t searched_writes, rest_until;
static bool was_refused; /* a job that it found could not start, which may change with no write */
static uv_timer_t rest_timer, force_timer;

static struct lender *lender_of(int64_t job)
{
    struct lender *lender;
    LIST_FOREACH (lender, &lenders, link)
        if (lender->watch.job == job)
            return lender;
    return NULL;
}

static void on_lender_changed(struct watch *watch, const struct job *job,
                              UNUSED enum job_state from)
{
    const struct lender *lender = CONTAINER_OF(watch, struct lender, watch);
    while (job_state(job) != STATE_RUNNING && !LIST_EMPTY(&lender->loans))
        loan_end(LIST_FIRST(&lender->loans));
}

void loan_begin(struct loan *loan, int64_t job)
{
    struct pool_worker *worker = job ? workers_of_job(job) : NULL;
    if (!worker)
        return;
    struct lender *lender = lender_of(job);
    if (!lender) {
        lender = xcalloc(1, sizeof(*lender));
        lender->watch = (struct watch){.job = job, .changed = on_lender_changed};
        watch_add(&lender->watch);
        LIST_INSERT_HEAD(&lenders, lender, link);
        lender_count++;
    }
    lender->worker = worker;
    lender->pool = workers_pool(worker);
    LIST_INSERT_HEAD(&lender->loans, loan, link);
    searched_writes = -1;
}

void loan_end(struct loan *loan)
{
    if (loan->link.le_prev)
        LIST_REMOVE(loan, link);
    loan->link.le_prev = NULL;
}

void loans_tidy(void)
{
    for (struct lender *lender = LIST_FIRST(&lenders), *next; lender; lender = next) {
        next = LIST_NEXT(lender, link);
        if (!LIST_EMPTY(&lender->loans))
            continue;
        watch_remove(&lender->watch);
        LIST_REMOVE(lender, link);
        lender_count--;
        free(lender);
    }
}

/* `range` is the room for that of a single job. */
static struct selector awaited_by(const struct loan *loan, struct id_range *range)
{
    *range = (struct id_range){loan->job, loan->job};
    return loan->jobs ? *loan->jobs
                      : (struct selector){range, 1, .states = STATES_ALL, .uid = ANY_USER};
}

/* Leaps between the queue and the ranges, so that neither is walked. */
static struct ticket first_queued(const struct dispatcher *queue, const struct selector *selector)
{
    struct ticket next = dispatcher_after(queue, TICKET_START);
    for (int64_t wanted; next.id && (wanted = selector_next_id(selector, next.id)) != next.id;)
        next = dispatcher_after(
            queue, (struct ticket){wanted ? wanted - 1 : NO_JOB - 1, .priority = next.priority});
    return next;
}

static struct ticket find_awaited(const struct lender *lender)
{
    struct ticket best = {0};
    const struct loan *loan;
    LIST_FOREACH (loan, &lender->loans, link) {
        struct id_range range;
        const struct selector selector = awaited_by(loan, &range);
        const struct ticket next = first_queued(lender->pool->core.dispatcher, &selector);
        if (next.id && (!best.id || ticket_before(next, best)) &&
            store_job_matches(engine->store, &selector, next.id))
            best = next;
    }
    return best;
}

static int64_t first_unfinished(int *steps_left, struct selector selector, struct scan scan)
{
    struct match matches[SCAN_WINDOW];
    selector.states &= STATES_UNFINISHED;
    while (scan.first <= scan.last && (*steps_left)-- > 0)
        if (store_scan(engine->store, &selector, &scan, matches))
            return matches[0].id;
    return 0;
}

static int64_t first_of_batch(int *steps_left, int64_t id, unsigned states)
{
    const struct batch *batch = store_batch(engine->store, id);
    if (!batch)
        return 0;
    return first_unfinished(steps_left,
                            (struct selector){.batch = id, .states = states, .uid = ANY_USER},
                            (struct scan){batch->first_job, batch->last_job, false});
}

static int64_t first_awaited(int *steps_left, const struct lender *lender)
{
    const struct scan all = {1, job_ids_last(), false};
    int64_t first = 0;
    const struct loan *loan;
    LIST_FOREACH (loan, &lender->loans, link) {
        const int64_t id = loan->jobs ? first_unfinished(steps_left, *loan->jobs, all) : loan->job;
        if (id && id != lender->worker->job && (!first || id < first))
            first = id;
    }
    return first;
}

/* A job that this unfinished one waits for, or 0. */
static int64_t next_below(int *steps_left, const struct job *job)
{
    if (job_state(job) == STATE_RUNNING) {
        const struct lender *lender = lender_of(job->id);
        return lender ? first_awaited(steps_left, lender) : 0;
    }
    if (job_state(job) != STATE_WAITING || job->spec.hold || job->due_at)
        return 0;
    if (!job->pending_edges) /* so it is the batch's limit */
        return first_of_batch(steps_left, job->batch, STATES(STATE_QUEUED));
    struct edge_list edges = {0};
    store_edges_to(engine->store, job->id, 1U << EDGE_PENDING, 1, &edges);
    const int64_t parent = edges.count ? edges.items[0].parent : 0;
    edge_list_free(&edges);
    return parent < 0 ? first_of_batch(steps_left, -parent, STATES_ALL) : parent;
}

/* After a restart, a job that had borrowed a place runs as a worker too many. */
static bool has_surplus(const struct pool *pool)
{
    return pool_size(pool) > pool->rules.max_size;
}

static bool adopt_awaited_borrower(const struct lender *lender)
{
    struct pool *pool = &lender->pool->core;
    const struct loan *loan;
    struct pool_worker *other;
    LIST_FOREACH (loan, &lender->loans, link) {
        struct id_range range;
        const struct selector selector = awaited_by(loan, &range);
        TAILQ_FOREACH (other, &pool->busy, link)
            if (selector_has_id(&selector, other->job) &&
                pool_adopt_loan(pool, lender->worker, other))
                return true;
    }
    return false;
}

static bool shares_batch(const struct lender *lender, const struct job *job)
{
    AUTO_JOB struct job own = {0};
    return job->batch && store_job_load(engine->store, lender->worker->job, &own) &&
           own.batch == job->batch;
}

/* Goes one way down from the lender, through what each job waits for in turn. One way is enough,
 * since the wait cannot end before the job at its foot has. */
static struct ticket find_awaited_indirectly(const struct lender *lender)
{
    int steps_left = LIMIT_LOAN_DEPTH;
    AUTO_JOB struct job job = {0};
    for (int64_t id = first_awaited(&steps_left, lender);
         id && steps_left-- > 0 && store_job_load(engine->store, id, &job);
         id = next_below(&steps_left, &job)) {
        if (state_is_final(job_state(&job)) || pools_of_job(&job) != lender->pool)
            continue;
        if (job_state(&job) == STATE_WAITING && shares_batch(lender, &job))
            jobs_apply(&job, EVENT_BORROW, NULL);
        if (job_state(&job) == STATE_QUEUED)
            return job_ticket(&job);
        struct pool_worker *other = workers_of_job(id);
        if (other && has_surplus(&lender->pool->core))
            pool_adopt_loan(&lender->pool->core, lender->worker, other);
        if (other) /* which has a place of its own to lend */
            break;
    }
    return (struct ticket){0};
}

static bool do_all_wait(const struct hosted_pool *pool)
{
    if (lender_count < pool->core.running)
        return false;
    int64_t waiting = 0;
    const struct lender *lender;
    LIST_FOREACH (lender, &lenders, link)
        waiting += !LIST_EMPTY(&lender->loans) && lender->pool == pool;
    return waiting == pool->core.running;
}

/* A job that waits for room would wait for ever if every other job waits too. So the next turn
 * lets one such submit in. */
static void force_blocked(const struct lender *lender)
{
    struct blocked_line *line = &lender->pool->blocked;
    const struct loan *loan;
    LIST_FOREACH (loan, &lender->loans, link) {
        if (loan->blocked && loan->blocked->line == line && !TAILQ_FIRST(&line->submits)->forced &&
            do_all_wait(lender->pool)) {
            blocked_join(loan->blocked, line, true);
            timer_start(&force_timer, NULL, 0);
        }
    }
}

static bool has_backlog(const struct pool *pool)
{
    return pool_queued(pool) > 0 || batch_limits_have_waiting();
}

/* False if the lender's place is still free, while some job might use it. */
static bool lend(const struct lender *lender, bool may_search)
{
    struct pool *pool = &lender->pool->core;
    const bool surplus = has_surplus(pool);
    if (!pool_can_lend(pool, lender->worker) || (surplus && adopt_awaited_borrower(lender)))
        return true;
    /* Whether a worker too many is its borrower, only the search can tell. */
    if (surplus && !may_search)
        return false;
    struct ticket next = surplus ? (struct ticket){0} : find_awaited(lender);
    if (!next.id && may_search && has_backlog(pool))
        next = find_awaited_indirectly(lender);
    if (next.id)
        dispatch_action(lender->pool, pool_lend(pool, lender->worker, next));
    else if (!lender->worker->borrower)
        force_blocked(lender);
    was_refused |= next.id && !lender->worker->borrower;
    return lender->worker->borrower || !has_backlog(pool);
}

/* Lends what it holds to the queued job at the foot of its wait, in whatever pool. False if there
 * may be such a job. */
static bool lend_holding(const struct lender *lender, bool may_search)
{
    if (job_counts->queued == 0 || !ledger_find(ledger, lender->watch.job))
        return true;
    int steps_left = LIMIT_LOAN_DEPTH;
    AUTO_BUFFER struct buffer waiting = {0};
    AUTO_JOB struct job job = {0};
    for (int64_t id = lender->watch.job;
         may_search && id && steps_left-- > 0 && store_job_load(engine->store, id, &job);
         id = next_below(&steps_left, &job)) {
        if (job_state(&job) == STATE_RUNNING)
            buffer_append(&waiting, &id, sizeof(id));
        if (job_state(&job) != STATE_QUEUED)
            continue;
        dispatch_sponsored(&job, (const void *)waiting.data, waiting.length / sizeof(id));
        was_refused |= !workers_of_job(id);
    }
    return false;
}

void loans_settle(void)
{
    loans_tidy();
    if (LIST_EMPTY(&lenders))
        return;
    const uint64_t began = uv_hrtime();
    const int64_t now = engine_now(), writes = store_writes(engine->store);
    const bool is_due = writes != searched_writes || was_refused;
    const bool may_search = is_due && now >= rest_until;
    if (may_search) {
        searched_writes = writes;
        was_refused = false;
    }
    bool settled = true;
    const struct lender *lender;
    LIST_FOREACH (lender, &lenders, link) {
        settled &= LIST_EMPTY(&lender->loans) || lend(lender, may_search);
        settled &= LIST_EMPTY(&lender->loans) || lend_holding(lender, may_search);
    }
    if (settled)
        searched_writes = -1;
    else if (may_search)
        rest_until = now + REST_LEAST + (int64_t)((uv_hrtime() - began) * REST_FACTOR / 1000000);
    if (!settled && is_due && !may_search)
        timer_start(&rest_timer, NULL, rest_until - now);
}
