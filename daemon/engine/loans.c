#include "daemon/engine/loans.h"

#include "common/limits.h"
#include "common/process.h"
#include "daemon/engine/jobs.h"
#include "daemon/engine/orders.h"
#include "daemon/engine/submit.h"
#include "daemon/engine/workers.h"
#include "daemon/store/batches.h"
#include "daemon/store/edges.h"

#define ANCESTORS_MOST 256
#define REST_LEAST 10
#define REST_FACTOR 10

static struct worker *worker_of(const struct engine *engine, int64_t job)
{
    struct worker *worker;
    LIST_FOREACH (worker, &engine->workers, link)
        if (worker->pool && worker->core.job == job)
            return worker;
    return NULL;
}

/* A worker adopts its job's orphans, so it is an ancestor of all of them. */
int64_t loans_find_job(const struct engine *engine, pid_t process)
{
    struct process found;
    for (int hops = 0; hops < ANCESTORS_MOST && process > 1 && process_read(process, &found) == 0;
         hops++) {
        process = found.parent;
        const struct worker *worker;
        LIST_FOREACH (worker, &engine->workers, link)
            if (worker->pool && process > 1 && workers_pid(&worker->core) == process)
                return worker->core.job;
    }
    return 0;
}

void loan_begin(struct engine *engine, struct loan *loan, int64_t lender)
{
    loan->lender = lender ? worker_of(engine, lender) : NULL;
    if (!loan->lender)
        return;
    LIST_INSERT_HEAD(&loan->lender->loans, loan, link);
    engine->loans.count++;
    engine->loans.searched_writes = -1;
}

void loan_end(struct loan *loan)
{
    if (!loan->lender)
        return;
    LIST_REMOVE(loan, link);
    loan->lender->engine->loans.count--;
    loan->lender = NULL;
}

void loans_end_all(struct worker *worker)
{
    while (!LIST_EMPTY(&worker->loans))
        loan_end(LIST_FIRST(&worker->loans));
}

/* `range` is the room for that of a single job. */
static struct selector awaited_by(const struct loan *loan, struct id_range *range)
{
    *range = (struct id_range){loan->job, loan->job};
    return loan->jobs ? *loan->jobs
                      : (struct selector){range, 1, .states = STATES_ALL, .uid = ANY_USER};
}

/* Leaps between the queue and the ranges, so that neither is walked. */
static struct ticket first_queued(const struct queue *queue, const struct selector *selector)
{
    struct ticket next = queue_after(queue, TICKET_START);
    for (int64_t wanted; next.id && (wanted = selector_next_id(selector, next.id)) != next.id;)
        next = queue_after(queue, (struct ticket){wanted ? wanted - 1 : NO_JOB - 1, next.priority});
    return next;
}

static struct ticket find_awaited(const struct worker *worker)
{
    struct ticket best = {0};
    const struct loan *loan;
    LIST_FOREACH (loan, &worker->loans, link) {
        struct id_range range;
        const struct selector selector = awaited_by(loan, &range);
        const struct ticket next = first_queued(&worker->pool->core.queue, &selector);
        if (next.id && (!best.id || ticket_before(next, best)) &&
            store_job_matches(worker->engine->store, &selector, next.id))
            best = next;
    }
    return best;
}

/* One way down from a waiting job, through what each job on it waits for in turn. One is enough,
 * since the wait cannot end before the job at its foot has. */
struct descent {
    struct engine *engine;
    int steps_left;
};

static int64_t first_unfinished(struct descent *descent, struct selector selector, struct scan scan)
{
    struct match matches[SCAN_WINDOW];
    selector.states &= STATES_UNFINISHED;
    while (scan.first <= scan.last && descent->steps_left-- > 0)
        if (store_scan(descent->engine->store, &selector, &scan, matches))
            return matches[0].id;
    return 0;
}

static int64_t first_of_batch(struct descent *descent, int64_t id, unsigned states)
{
    const struct batch *batch = store_batch(descent->engine->store, id);
    if (!batch)
        return 0;
    return first_unfinished(descent,
                            (struct selector){.batch = id, .states = states, .uid = ANY_USER},
                            (struct scan){batch->first_job, batch->last_job, false});
}

static int64_t first_awaited(struct descent *descent, const struct worker *worker)
{
    int64_t first = 0;
    const struct loan *loan;
    LIST_FOREACH (loan, &worker->loans, link) {
        const int64_t id = loan->jobs
                               ? first_unfinished(descent, *loan->jobs,
                                                  (struct scan){1, descent->engine->last_id, false})
                               : loan->job;
        if (id && id != worker->core.job && (!first || id < first))
            first = id;
    }
    return first;
}

/* A job that this unfinished one waits for, or 0. */
static int64_t next_below(struct descent *descent, const struct job *job)
{
    if (job_state(job) == STATE_RUNNING) {
        const struct worker *worker = worker_of(descent->engine, job->id);
        return worker ? first_awaited(descent, worker) : 0;
    }
    if (job_state(job) != STATE_WAITING || job->spec.hold || job->due_at)
        return 0;
    if (!job->pending_edges) /* so it is the batch's limit */
        return first_of_batch(descent, job->batch, STATES(STATE_QUEUED));
    struct edge_list edges = {0};
    store_edges_to(descent->engine->store, job->id, 1U << EDGE_PENDING, 1, &edges);
    const int64_t parent = edges.count ? edges.items[0].parent : 0;
    edge_list_free(&edges);
    return parent < 0 ? first_of_batch(descent, -parent, STATES_ALL) : parent;
}

static struct ticket find_awaited_indirectly(const struct worker *worker)
{
    struct descent descent = {worker->engine, LIMIT_LOAN_DEPTH};
    AUTO_JOB struct job job = {0};
    for (int64_t id = first_awaited(&descent, worker);
         id && descent.steps_left-- > 0 && store_job_load(worker->engine->store, id, &job);
         id = next_below(&descent, &job)) {
        const bool here = pools_of_job(worker->engine, &job) == worker->pool;
        if (here && job_state(&job) == STATE_QUEUED)
            return job_ticket(&job);
        if (here && job_state(&job) == STATE_RUNNING) /* it has a place of its own to lend */
            break;
    }
    return (struct ticket){0};
}

/* After a restart, a job that had borrowed this place runs as a worker too many. */
static bool find_borrower_again(struct worker *worker)
{
    struct pool *pool = &worker->pool->core;
    if (pool_size(pool) <= pool->rules.max_size)
        return false;
    const struct loan *loan;
    struct pool_worker *other;
    LIST_FOREACH (loan, &worker->loans, link) {
        struct id_range range;
        const struct selector selector = awaited_by(loan, &range);
        TAILQ_FOREACH (other, &pool->busy, link)
            if (selector_has_id(&selector, other->job) &&
                pool_adopt_loan(pool, &worker->core, other))
                return true;
    }
    return false;
}

static void admit_blocked(struct worker *worker)
{
    const struct loan *loan;
    LIST_FOREACH (loan, &worker->loans, link) {
        if (loan->blocker && loan->blocker->pool == worker->pool) {
            loan->blocker->lender = &worker->core;
            loan->blocker->retry(loan->blocker);
            return;
        }
    }
}

/* False if the worker's place is still free, while jobs are queued. */
static bool lend(struct worker *worker, bool may_search)
{
    struct pool *pool = &worker->pool->core;
    if (!pool_can_lend(pool, &worker->core) || find_borrower_again(worker))
        return true;
    struct ticket next = find_awaited(worker);
    if (!next.id && may_search && queue_length(&pool->queue) > 0)
        next = find_awaited_indirectly(worker);
    if (next.id)
        pool_lend(pool, &worker->core, next, engine_now(worker->engine));
    else
        admit_blocked(worker);
    return worker->core.borrower || queue_length(&pool->queue) == 0;
}

static void on_rested(uv_timer_t *timer)
{
    (void)timer; /* The turn that follows does the search. */
}

void loans_settle(struct engine *engine)
{
    struct loans *loans = &engine->loans;
    if (loans->count == 0)
        return;
    const uint64_t began = uv_hrtime();
    const int64_t now = engine_now(engine), writes = store_writes(engine->store);
    const bool changed = writes != loans->searched_writes;
    const bool may_search = changed && now >= loans->rest_until;
    bool settled = true;
    struct worker *worker;
    LIST_FOREACH (worker, &engine->workers, link)
        if (worker->pool && !LIST_EMPTY(&worker->loans))
            settled &= lend(worker, may_search);
    if (settled)
        return;
    if (may_search) {
        loans->searched_writes = writes;
        loans->rest_until =
            now + REST_LEAST + (int64_t)((uv_hrtime() - began) * REST_FACTOR / 1000000);
    } else if (changed) {
        uv_timer_start(&loans->timer, on_rested, (uint64_t)(loans->rest_until - now), 0);
    }
}

void loans_describe(const struct engine *engine, int64_t job, struct buffer *text)
{
    const struct worker *worker = worker_of(engine, job);
    if (worker && worker->core.lender)
        buffer_printf(text, ", in the place of job %lld, which waits for it",
                      (long long)worker->core.lender->job);
    if (worker && worker->core.borrower)
        buffer_printf(text, "; it has lent its place to job %lld, which it waits for",
                      (long long)worker->core.borrower->job);
}
