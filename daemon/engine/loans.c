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

/* After a restart, a job that had borrowed this place runs as a worker too many. */
static bool adopt_borrower(struct worker *worker, struct pool_worker *other)
{
    struct pool *pool = &worker->pool->core;
    return pool_size(pool) > pool->rules.max_size && pool_adopt_loan(pool, &worker->core, other);
}

static bool adopt_awaited_borrower(struct worker *worker)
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
            if (selector_has_id(&selector, other->job) && adopt_borrower(worker, other))
                return true;
    }
    return false;
}

/* The lender's place under its batch's limit is lent with that in the pool. */
static void pass_batch_limit(const struct worker *worker, struct job *job)
{
    struct engine *engine = worker->engine;
    AUTO_JOB struct job lender = {0};
    if (job_state(job) != STATE_WAITING || !jobs_is_ready(job) || job->broken_edges ||
        !job->batch || sweep_bars(engine, job->id) ||
        !store_job_load(engine->store, worker->core.job, &lender) || lender.batch != job->batch)
        return;
    jobs_withdraw(engine, job);
    jobs_move(engine, job, STATE_QUEUED);
    queue_add(&worker->pool->core.queue, job_ticket(job), false);
}

static struct ticket find_awaited_indirectly(struct worker *worker)
{
    struct descent descent = {worker->engine, LIMIT_LOAN_DEPTH};
    AUTO_JOB struct job job = {0};
    for (int64_t id = first_awaited(&descent, worker);
         id && descent.steps_left-- > 0 && store_job_load(worker->engine->store, id, &job);
         id = next_below(&descent, &job)) {
        if (state_is_final(job_state(&job)) || pools_of_job(worker->engine, &job) != worker->pool)
            continue;
        pass_batch_limit(worker, &job);
        if (job_state(&job) == STATE_QUEUED)
            return job_ticket(&job);
        struct worker *other = worker_of(worker->engine, id);
        if (other) { /* which has a place of its own to lend */
            adopt_borrower(worker, &other->core);
            break;
        }
    }
    return (struct ticket){0};
}

static bool do_all_wait(const struct pool *pool)
{
    const struct pool_worker *worker;
    TAILQ_FOREACH (worker, &pool->busy, link)
        if (LIST_EMPTY(&((const struct worker *)worker)->loans))
            return false;
    return true;
}

/* A job that waits for room would wait for ever if every other job waits too. */
static void admit_blocked(const struct worker *worker)
{
    const struct loan *loan;
    LIST_FOREACH (loan, &worker->loans, link) {
        if (loan->blocker && loan->blocker->pool == worker->pool &&
            do_all_wait(&worker->pool->core)) {
            loan->blocker->forced = true;
            loan->blocker->retry(loan->blocker);
            return;
        }
    }
}

static bool has_backlog(const struct worker *worker)
{
    return queue_length(&worker->pool->core.queue) > 0 || worker->engine->limits.filed.count > 0;
}

/* False if the worker's place is still free, while some job might use it. */
static bool lend(struct worker *worker, bool may_search)
{
    struct pool *pool = &worker->pool->core;
    if (!pool_can_lend(pool, &worker->core) || adopt_awaited_borrower(worker))
        return true;
    /* Whether a worker too many is its borrower, only the search can tell. */
    const bool surplus = pool_size(pool) > pool->rules.max_size;
    if (surplus && !may_search)
        return false;
    struct ticket next = surplus ? (struct ticket){0} : find_awaited(worker);
    if (!next.id && may_search && has_backlog(worker))
        next = find_awaited_indirectly(worker);
    if (next.id)
        pool_lend(pool, &worker->core, next, engine_now(worker->engine));
    else if (!worker->core.borrower)
        admit_blocked(worker);
    return worker->core.borrower || !has_backlog(worker);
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
        buffer_printf(text, ", in the place of job %lld", (long long)worker->core.lender->job);
    if (worker && worker->core.borrower)
        buffer_printf(text, "; it has lent its place to job %lld, to wait for it",
                      (long long)worker->core.borrower->job);
}
