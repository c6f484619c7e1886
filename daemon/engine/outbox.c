/* Flushes run on libuv's threads, so the loop serves on meanwhile, and the commits that pile up
 * behind one flush share the next. */
#include "daemon/engine/outbox.h"

#include <errno.h>

#include "common/fault.h"
#include "daemon/engine/context.h"
#include "daemon/store/checkpoint.h"
#include "daemon/store/flush.h"

/* Under `sync: periodic`; it leaves half of the promised second for the flush itself. */
#define FLUSH_AFTER 500

STAILQ_HEAD(effects, effect);

struct flusher {
    uv_work_t work;
    struct flush flush;
    bool busy;
};

static struct outbox {
    struct effects fresh, committed;
    int64_t requested; /* the latest commit whose flush has begun */
    int64_t awaited;   /* the latest commit that holds effects up until it is flushed */
    struct flusher flushers[FLUSH_THREADS]; /* one worker's flush need not wait for another's */
    struct {
        uv_work_t work;
        enum { COPY_NONE, COPY_RUNNING, COPY_DONE } stage;
    } copy; /* of a checkpoint */
    int flush_errno;
    bool flush_due; /* under `sync: periodic` */
    uv_timer_t timer;
} outbox;

void outbox_open(void)
{
    outbox = (struct outbox){.awaited = 1}; /* what the last daemon left may not be flushed */
    STAILQ_INIT(&outbox.fresh);
    STAILQ_INIT(&outbox.committed);
}

void outbox_add(struct effect *effect)
{
    STAILQ_INSERT_TAIL(&outbox.fresh, effect, link);
}

void outbox_demand_flush(void)
{
    outbox.awaited = store_commits(engine->store) + 1;
}

bool outbox_pending(void)
{
    return !STAILQ_EMPTY(&outbox.fresh) || store_pending(engine->store);
}

bool outbox_is_checkpointing(void)
{
    return outbox.copy.stage != COPY_NONE;
}

static struct effect *take(struct effects *effects)
{
    struct effect *effect = STAILQ_FIRST(effects);
    if (effect)
        STAILQ_REMOVE_HEAD(effects, link);
    return effect;
}

/* The fault point is here since flushes begin in a fixed order, but end in any. */
static struct flush plan_flush(size_t index)
{
    struct flush flush = flush_plan(engine->store, index);
    if (fault_point("flush"))
        flush.failure = EIO;
    return flush;
}

static void note_flush(const struct flush *flush)
{
    if (flush->failure)
        outbox.flush_errno = flush->failure;
    flush_note(engine->store, flush);
}

static void run_flush(uv_work_t *work)
{
    flush_run(&CONTAINER_OF(work, struct flusher, work)->flush);
}

static void on_flushed(uv_work_t *work, UNUSED int status)
{
    struct flusher *flusher = CONTAINER_OF(work, struct flusher, work);
    note_flush(&flusher->flush);
    flusher->busy = false;
}

static void flush_now(void)
{
    if (flush_reached(engine->store) == store_commits(engine->store))
        return;
    struct flush flush = plan_flush(FLUSHER_LOOP);
    flush_run(&flush);
    note_flush(&flush);
}

static void on_flush_due(UNUSED uv_timer_t *timer)
{
    outbox.flush_due = true;
}

static void flush_soon(void)
{
    if (outbox.requested >= store_commits(engine->store))
        return;
    if (!outbox.flush_due && outbox.awaited <= outbox.requested &&
        flush_wanted(engine->store) <= outbox.requested) {
        if (!uv_is_active((uv_handle_t *)&outbox.timer))
            timer_start(&outbox.timer, on_flush_due, FLUSH_AFTER);
        return;
    }
    for (size_t index = 0; index < FLUSH_THREADS; index++) {
        struct flusher *flusher = &outbox.flushers[index];
        if (flusher->busy)
            continue;
        *flusher = (struct flusher){.flush = plan_flush(index), .busy = true};
        outbox.requested = flusher->flush.covers;
        outbox.flush_due = false;
        timer_stop(&outbox.timer);
        uv_queue_work(engine->loop, &flusher->work, run_flush, on_flushed);
        return;
    }
}

static void copy_log(UNUSED uv_work_t *work)
{
    checkpoint_copy();
}

static void on_log_copied(UNUSED uv_work_t *work, UNUSED int status)
{
    outbox.copy.stage = COPY_DONE;
}

/* While the database cannot be written, store_probe() empties the log instead. */
static void advance_checkpoint(void)
{
    if (outbox.copy.stage == COPY_DONE) {
        outbox.copy.stage = COPY_NONE;
        if (!engine->failure)
            checkpoint_cut(engine->store);
    } else if (!engine->failure && checkpoint_begin(engine->store)) {
        outbox.copy.stage = COPY_RUNNING;
        uv_queue_work(engine->loop, &outbox.copy.work, copy_log, on_log_copied);
    }
}

static bool commit(struct error *error)
{
    if (!store_pending(engine->store))
        return true;
    fault_point("before-commit");
    if (!store_commit(engine->store, error))
        return false;
    fault_point("after-commit");
    if (engine->config->daemon.sync == SYNC_ALWAYS)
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

bool outbox_commit(bool last, struct error *error)
{
    if (!outbox.flush_errno && !commit(error))
        return false;
    if (last)
        flush_now();
    if (outbox.flush_errno)
        return error_set(error, ERROR_UNAVAILABLE, "cannot flush the database: %s",
                         strerror(outbox.flush_errno));
    if (!last)
        advance_checkpoint();
    flush_soon();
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
    outbox.flush_due = false;
    timer_stop(&outbox.timer);
}
