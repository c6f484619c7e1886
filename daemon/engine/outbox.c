/* Flushes run on libuv's threads, so the loop serves on meanwhile, and the commits that pile up
 * behind one flush share the next. */
#include "daemon/engine/outbox.h"

#include <errno.h>

#include "common/fault.h"
#include "daemon/engine/context.h"
#include "daemon/engine/high_water.h"
#include "daemon/store/checkpoint.h"
#include "daemon/store/flush.h"

/* Under `sync: periodic`; it leaves half of the promised second for the flush itself. */
#define FLUSH_AFTER 500

/* How long changes may gather. They are results, which workers' records hold meanwhile, or the work
 * of a task, which nobody has been told of. */
#define COMMIT_AFTER 25

STAILQ_HEAD(effects, effect);

struct flusher {
    uv_work_t work;
    struct flush flush;
    int64_t last_job;
    uint64_t took; /* nanoseconds */
    bool busy;
};

static struct outbox {
    struct effects fresh, committed;
    int64_t last_job;  /* as of the latest commit */
    int64_t requested; /* the latest commit whose flush has begun */
    int64_t awaited;   /* the latest commit that holds effects up until it is flushed */
    struct flusher flushers[FLUSH_THREADS]; /* one worker's flush need not wait for another's */
    double flush_time;
    uv_work_t checkpoint;
    bool checkpointing;
    int flush_errno;
    bool commit_due;
    bool flush_due; /* under `sync: periodic` */
    uv_timer_t commit_timer, flush_timer;
} outbox;

void outbox_open(void)
{
    outbox = (struct outbox){0};
    STAILQ_INIT(&outbox.fresh);
    STAILQ_INIT(&outbox.committed);
}

/* What the last daemon left may not be flushed. */
void outbox_start(int64_t last_job)
{
    outbox.awaited = store_commits(engine->store);
    outbox.last_job = last_job;
}

void outbox_add(struct effect *effect)
{
    STAILQ_INSERT_TAIL(&outbox.fresh, effect, link);
}

void outbox_demand_flush(void)
{
    outbox.awaited = store_commits(engine->store) + 1;
}

void outbox_demand_commit(void)
{
    outbox.commit_due = true;
}

bool outbox_commit_is_due(void)
{
    return outbox.commit_due || !STAILQ_EMPTY(&outbox.fresh) || store_has_failed(engine->store) ||
           (store_pending(engine->store) && engine_defers_changes());
}

bool outbox_pending(void)
{
    return outbox_commit_is_due() ||
           (store_pending(engine->store) && !uv_is_active((uv_handle_t *)&outbox.commit_timer));
}

bool outbox_is_checkpointing(void)
{
    return outbox.checkpointing;
}

static bool is_periodic(void)
{
    return engine->config->daemon.sync == SYNC_PERIODIC;
}

bool outbox_has_secured(int64_t commit)
{
    return commit <= (is_periodic() ? store_commits(engine->store) : flush_reached(engine->store));
}

double outbox_flush_time(void)
{
    return is_periodic() ? 0 : outbox.flush_time;
}

static struct effect *take(struct effects *effects)
{
    struct effect *effect = STAILQ_FIRST(effects);
    if (effect)
        STAILQ_REMOVE_HEAD(effects, link);
    return effect;
}

/* The fault point is here since flushes begin in a fixed order, but end in any. */
static struct flusher plan_flush(size_t index)
{
    struct flusher flusher = {.flush = flush_plan(engine->store, index),
                              .last_job = outbox.last_job};
    if (fault_point("flush"))
        flusher.flush.failure = EIO;
    return flusher;
}

static void run_flush(uv_work_t *work)
{
    struct flusher *flusher = CONTAINER_OF(work, struct flusher, work);
    const uint64_t began = uv_hrtime();
    flush_run(&flusher->flush);
    flusher->took = uv_hrtime() - began;
}

static void on_flushed(uv_work_t *work, UNUSED int status)
{
    struct flusher *flusher = CONTAINER_OF(work, struct flusher, work);
    flusher->busy = false;
    if (flusher->flush.failure)
        outbox.flush_errno = flusher->flush.failure;
    flush_note(engine->store, &flusher->flush);
    if (flush_reached(engine->store) == flusher->flush.covers)
        high_water_raise((struct mark_level){flusher->flush.covers, flusher->last_job}, true);
    outbox.flush_time += ((double)flusher->took / 1e6 - outbox.flush_time) / 4;
}

static void flush_now(void)
{
    if (flush_reached(engine->store) == store_commits(engine->store))
        return;
    struct flusher flusher = plan_flush(FLUSHER_LOOP);
    run_flush(&flusher.work);
    on_flushed(&flusher.work, 0);
}

static void on_flush_due(UNUSED uv_timer_t *timer)
{
    outbox.flush_due = true;
}

static void flush_soon(void)
{
    if (outbox.requested >= store_commits(engine->store))
        return;
    if (!outbox.flush_due && outbox.awaited <= outbox.requested) {
        if (!uv_is_active((uv_handle_t *)&outbox.flush_timer))
            timer_start(&outbox.flush_timer, on_flush_due, FLUSH_AFTER);
        return;
    }
    for (size_t index = 0; index < FLUSH_THREADS; index++) {
        struct flusher *flusher = &outbox.flushers[index];
        if (flusher->busy)
            continue;
        *flusher = plan_flush(index);
        flusher->busy = true;
        outbox.requested = flusher->flush.covers;
        outbox.flush_due = false;
        timer_stop(&outbox.flush_timer);
        uv_queue_work(engine->loop, &flusher->work, run_flush, on_flushed);
        return;
    }
}

static void copy_log(UNUSED uv_work_t *work)
{
    checkpoint_copy(engine->store);
}

static void on_log_copied(UNUSED uv_work_t *work, UNUSED int status)
{
    outbox.checkpointing = false;
    checkpoint_end(engine->store);
}

/* While the database cannot be written, store_probe() empties the log instead. */
static void checkpoint_if_due(void)
{
    if (engine->failure || !checkpoint_begin(engine->store))
        return;
    outbox.checkpointing = true;
    uv_queue_work(engine->loop, &outbox.checkpoint, copy_log, on_log_copied);
}

static void on_commit_due(UNUSED uv_timer_t *timer)
{
    outbox.commit_due = true;
}

static void commit_later(void)
{
    if (store_pending(engine->store) && !uv_is_active((uv_handle_t *)&outbox.commit_timer))
        timer_start(&outbox.commit_timer, on_commit_due, COMMIT_AFTER);
}

static bool commit(int64_t last_job, struct error *error)
{
    outbox.commit_due = false;
    timer_stop(&outbox.commit_timer);
    if (!store_pending(engine->store))
        return true;
    fault_point("before-commit");
    if (!store_commit(engine->store, error))
        return false;
    fault_point("after-commit");
    outbox.last_job = last_job;
    if (is_periodic())
        high_water_raise((struct mark_level){store_commits(engine->store), last_job}, false);
    else
        outbox.awaited = store_commits(engine->store);
    return true;
}

static void fire_flushed(void)
{
    struct effects *committed = &outbox.committed;
    while (!STAILQ_EMPTY(committed) &&
           STAILQ_FIRST(committed)->needs <= flush_reached(engine->store)) {
        struct effect *effect = take(committed);
        effect->fire(effect, NULL);
    }
}

bool outbox_commit(bool last, int64_t last_job, struct error *error)
{
    if (!last && !outbox_commit_is_due())
        commit_later();
    else if (!outbox.flush_errno && !commit(last_job, error))
        return false;
    if (last)
        flush_now();
    if (outbox.flush_errno)
        return error_set(error, ERROR_UNAVAILABLE, "cannot flush the database: %s",
                         strerror(outbox.flush_errno));
    flush_soon();
    if (!last)
        checkpoint_if_due();
    struct effects fresh = STAILQ_HEAD_INITIALIZER(fresh);
    STAILQ_CONCAT(&fresh, &outbox.fresh);
    for (struct effect *effect; (effect = take(&fresh));) {
        effect->needs = outbox.awaited;
        if (effect->durable)
            STAILQ_INSERT_TAIL(&outbox.committed, effect, link);
        else
            effect->fire(effect, NULL);
    }
    fire_flushed();
    return true;
}

void outbox_abort(const struct error *cause)
{
    flush_now();
    fire_flushed();
    STAILQ_CONCAT(&outbox.committed, &outbox.fresh);
    for (struct effect *effect; (effect = take(&outbox.committed));)
        effect->fire(effect, cause);
    /* The probe that ends a failure flushes everything. */
    outbox.awaited = 0;
    outbox.requested = store_commits(engine->store);
    outbox.flush_errno = 0;
    outbox.flush_due = outbox.commit_due = false;
    timer_stop(&outbox.flush_timer);
}
