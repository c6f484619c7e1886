/* An executor is hired at once, so that it starts up during the commit, but it hears of its job
 * only afterwards, by an order. */
#include "daemon/engine/workers.h"

#include <stdio.h>
#include <stdlib.h>

#include "common/clock.h"
#include "common/fault.h"
#include "common/log.h"
#include "daemon/engine/jobs.h"
#include "daemon/engine/orders.h"

#define WORKER(pool_worker) CONTAINER_OF(pool_worker, struct worker, core)

static void on_placed(void *owner, const struct placement *placement);
static void on_gone(void *owner);

static void dismiss(struct worker *worker)
{
    loans_end_all(worker);
    worker->pool = NULL;
    order_give(worker, ORDER_DISMISS, 0);
}

static struct executor_setup setup_of(struct worker *worker)
{
    static const struct executor_events events = {
        .placed = on_placed, .ended = worker_ended, .gone = on_gone};
    return (struct executor_setup){
        .loop = worker->engine->loop,
        .events = &events,
        .owner = worker,
        .pool = worker->pool->name,
        .slot = worker->core.slot,
        .serial = worker->serial,
    };
}

static struct worker *worker_new(struct hosted_pool *pool, uint32_t slot, int64_t kind,
                                 int64_t serial)
{
    struct worker *worker = xcalloc(1, sizeof(*worker));
    worker->core.slot = slot;
    worker->engine = pool->engine;
    worker->pool = pool;
    worker->kind = (enum backend_kind)kind;
    worker->serial = serial;
    LIST_INSERT_HEAD(&pool->engine->workers, worker, link);
    return worker;
}

static struct pool_worker *hire(struct pool *core, uint32_t slot)
{
    struct hosted_pool *pool = HOSTED(core);
    struct worker *worker =
        worker_new(pool, slot, pool->settings.backend, ++pool->engine->last_serial);
    const struct executor_setup setup = setup_of(worker);
    struct error error;
    worker->executor = backend_get(worker->kind)->spawn(&setup, &error);
    if (worker->executor) {
        pool->trouble[0] = '\0';
        return &worker->core;
    }
    if (!pool->trouble[0])
        log_warning("pool %s: %s; trying again", pool->name, error.message);
    snprintf(pool->trouble, sizeof(pool->trouble), "%s", error.message);
    worker_free(worker);
    return NULL;
}

static void run(struct pool *core, struct pool_worker *pool_worker, int64_t id)
{
    struct worker *worker = WORKER(pool_worker);
    struct engine *engine = HOSTED(core)->engine;
    struct job *job = order_give(worker, ORDER_RUN, worker->contact);
    if (!store_job_load(engine->store, id, job))
        return;
    store_job_load_blobs(engine->store, job);
    jobs_begin_attempt(engine, job);
    stats_note_start(&HOSTED(core)->stats, &job->latest);
    job->latest.slot = pool_worker->slot;
    job->backend = worker->kind;
    job->serial = worker->serial;
    jobs_move(engine, job, STATE_RUNNING);
}

static void retire(struct pool *core, struct pool_worker *pool_worker)
{
    (void)core;
    dismiss(WORKER(pool_worker));
}

static bool may_start(struct pool *core, int64_t id)
{
    struct hosted_pool *pool = HOSTED(core);
    const bool barred = sweep_bars(pool->engine, id);
    pool->barred |= barred;
    return !barred;
}

const struct pool_actions worker_actions = {hire, run, retire, may_start};

static void on_placed(void *owner, const struct placement *placement)
{
    const struct worker *worker = owner;
    AUTO_JOB struct job job = {0};
    if (!worker->pool || !store_job_load(worker->engine->store, worker->core.job, &job))
        return;
    job.latest.backend_id = placement->id;
    if (placement->started_at)
        buffer_set_text(&job.latest.node, placement->node);
    if (placement->started_at > job.latest.started_at) /* a node's clock may be behind */
        job.latest.started_at = placement->started_at;
    store_job_update(worker->engine->store, &job);
}

void worker_ended(void *owner, const struct outcome *outcome)
{
    struct worker *worker = owner;
    struct engine *engine = worker->engine;
    if (!worker->pool || !worker->core.job)
        return;
    fault_point("heard-end");
    loans_end_all(worker);
    AUTO_JOB struct job job = {0};
    if (store_job_load(engine->store, worker->core.job, &job))
        jobs_end_attempt(engine, &job, outcome);
    struct hosted_pool *pool = worker->pool;
    const struct backend *backend = backend_get(worker->kind);
    if (worker->kind != pool->settings.backend ||
        (backend->is_outdated && backend->is_outdated(worker->executor))) {
        dismiss(worker);
        pool_worker_died(&pool->core, &worker->core, true, engine_now(engine));
        return;
    }
    if (backend->settle)
        order_give(worker, ORDER_SETTLE, 0);
    pool_job_ended(&pool->core, &worker->core, engine_now(engine));
}

static struct claim claim_of(const struct engine *engine, const struct job *job)
{
    const int64_t ran = clock_wall_ms() - job->latest.started_at;
    return (struct claim){
        .job = job->id,
        .attempt = job->latest.number,
        .same_boot = job->boot == engine->boot,
        .other_pids = engine->predecessor.other_pids,
        .socket = engine->paths->socket,
        .timeout = job->spec.timeout == UNBOUNDED ? UNBOUNDED : job->spec.timeout - ran,
    };
}

/* The one recovery, for start-up and for a worker's death alike. */
static enum recovery investigate(struct worker *worker, struct job *job)
{
    const struct executor_setup setup = setup_of(worker);
    const struct claim claim = claim_of(worker->engine, job);
    struct outcome outcome;
    const enum recovery recovery =
        worker->engine->predecessor.original
            ? RECOVERY_FOREIGN
            : backend_get(worker->kind)->recover(&setup, &claim, &worker->executor, &outcome);
    if (recovery == RECOVERY_FOREIGN)
        jobs_disown(worker->engine, job);
    else if (recovery == RECOVERY_ENDED)
        jobs_end_attempt(worker->engine, job, &outcome);
    else if (recovery == RECOVERY_NOT_STARTED)
        jobs_undo_attempt(worker->engine, job);
    else if (job->stop)
        order_give(worker, ORDER_STOP, job->stop);
    return recovery;
}

static void on_gone(void *owner)
{
    struct worker *worker = owner;
    struct hosted_pool *pool = worker->pool;
    worker_release_executor(worker);
    if (!pool)
        return;
    AUTO_JOB struct job job = {0};
    const bool busy =
        worker->core.job && store_job_load(pool->engine->store, worker->core.job, &job);
    const enum recovery recovery = busy ? investigate(worker, &job) : RECOVERY_NOT_STARTED;
    if (recovery == RECOVERY_ALIVE)
        return;
    log_warning("pool %s: worker %u is gone", pool->name, worker->core.slot);
    snprintf(pool->trouble, sizeof(pool->trouble), "worker %u died", worker->core.slot);
    dismiss(worker);
    pool_worker_died(&pool->core, &worker->core, recovery == RECOVERY_ENDED,
                     engine_now(pool->engine));
}

void workers_recover(struct engine *engine, struct job *job)
{
    struct hosted_pool *pool = pools_of_job(engine, job);
    struct worker *worker = worker_new(pool, (uint32_t)job->latest.slot, job->backend, job->serial);
    worker->core.job = job->id;
    if (job->serial > engine->last_serial)
        engine->last_serial = job->serial;
    const enum recovery recovery = investigate(worker, job);
    pool->core.counters.completed += recovery == RECOVERY_ENDED;
    if (recovery == RECOVERY_ALIVE)
        pool_adopt(&pool->core, &worker->core);
    else
        dismiss(worker);
}

static struct worker *find(const struct engine *engine, int64_t serial)
{
    struct worker *worker;
    LIST_FOREACH (worker, &engine->workers, link)
        if (worker->serial == serial)
            return worker;
    return NULL;
}

pid_t workers_pid(const struct pool_worker *pool_worker)
{
    const struct worker *worker = (const struct worker *)pool_worker;
    return worker->executor ? backend_get(worker->kind)->pid(worker->executor) : 0;
}

bool workers_describe(const struct engine *engine, const struct job *job, struct buffer *text)
{
    const struct worker *worker = job->serial ? find(engine, job->serial) : NULL;
    return !worker || !worker->executor ||
           backend_get(worker->kind)->describe(worker->executor, text);
}

void workers_stop(struct engine *engine, const struct job *job)
{
    struct worker *worker = find(engine, job->serial);
    if (worker)
        order_give(worker, ORDER_STOP, job->stop);
}

void workers_signal(struct engine *engine, const struct job *job, int number)
{
    struct worker *worker = find(engine, job->serial);
    if (worker)
        order_give(worker, ORDER_SIGNAL, number);
}

struct tidying {
    struct effect effect;
    struct engine *engine;
};

static bool is_ours(void *engine, int64_t serial)
{
    return find(engine, serial) != NULL;
}

static void tidy(struct effect *effect, const struct error *failure)
{
    struct tidying *tidying = CONTAINER_OF(effect, struct tidying, effect);
    for (enum backend_kind kind = 0; !failure && kind < BACKEND_COUNT; kind++)
        backend_get(kind)->forget_others(is_ours, tidying->engine);
    free(tidying);
}

void workers_sweep(struct engine *engine)
{
    struct tidying *tidying = xcalloc(1, sizeof(*tidying));
    *tidying = (struct tidying){{.fire = tidy, .durable = true}, engine};
    outbox_add(engine, &tidying->effect);
}

void workers_release(struct engine *engine)
{
    for (struct worker *worker = LIST_FIRST(&engine->workers), *next; worker; worker = next) {
        next = LIST_NEXT(worker, link);
        worker_free(worker);
    }
}
