/* Flushes run on libuv's threads, so the loop serves on meanwhile, and the commits that pile up
 * behind one flush share the next. */
#include "daemon/engine/outbox.h"

#include <errno.h>

#include "common/fault.h"
#include "daemon/engine/engine.h"
#include "daemon/store/checkpoint.h"

/* Under `sync: periodic`; it leaves half of the promised second for the flush itself. */
#define FLUSH_AFTER 500

void outbox_init(struct outbox *outbox)
{
    STAILQ_INIT(&outbox->fresh);
    STAILQ_INIT(&outbox->committed);
    outbox->gate = 1; /* what the last daemon left may not be flushed */
}

void outbox_add(struct engine *engine, struct effect *effect)
{
    STAILQ_INSERT_TAIL(&engine->outbox.fresh, effect, link);
}

void outbox_demand_flush(struct engine *engine)
{
    engine->outbox.gate = store_commits(engine->store) + 1;
}

bool outbox_pending(const struct engine *engine)
{
    return !STAILQ_EMPTY(&engine->outbox.fresh) || store_pending(engine->store);
}

static struct effect *take(struct effects *effects)
{
    struct effect *effect = STAILQ_FIRST(effects);
    if (effect)
        STAILQ_REMOVE_HEAD(effects, link);
    return effect;
}

/* The fault point is here since flushes begin in a fixed order, but end in any. */
static struct flush plan_flush(const struct engine *engine, size_t lane)
{
    struct flush flush = flush_plan(engine->store, lane);
    if (fault_point("flush"))
        flush.failure = EIO;
    return flush;
}

static void note_flush(struct engine *engine, const struct flush *flush)
{
    if (flush->failure)
        engine->outbox.flush_errno = flush->failure;
    flush_note(engine->store, flush);
}

static void run_lane(uv_work_t *work)
{
    flush_run(&CONTAINER_OF(work, struct lane, work)->flush);
}

static void on_flushed(uv_work_t *work, int status)
{
    (void)status;
    struct lane *lane = CONTAINER_OF(work, struct lane, work);
    note_flush(work->data, &lane->flush);
    lane->busy = false;
}

static void flush_now(struct engine *engine)
{
    if (flush_reached(engine->store) == store_commits(engine->store))
        return;
    struct flush flush = plan_flush(engine, FLUSH_LANE_OF_LOOP);
    flush_run(&flush);
    note_flush(engine, &flush);
}

static void on_flush_due(uv_timer_t *timer)
{
    struct engine *engine = timer->data;
    engine->outbox.flush_due = true;
}

static void flush_soon(struct engine *engine)
{
    struct outbox *outbox = &engine->outbox;
    if (outbox->requested >= store_commits(engine->store))
        return;
    if (!outbox->flush_due && outbox->gate <= outbox->requested &&
        flush_wanted(engine->store) <= outbox->requested) {
        if (!uv_is_active((uv_handle_t *)&outbox->timer))
            uv_timer_start(&outbox->timer, on_flush_due, FLUSH_AFTER, 0);
        return;
    }
    for (size_t index = 0; index < FLUSH_THREADS; index++) {
        struct lane *lane = &outbox->lanes[index];
        if (lane->busy)
            continue;
        *lane = (struct lane){{.data = engine}, plan_flush(engine, index), .busy = true};
        outbox->requested = lane->flush.covers;
        outbox->flush_due = false;
        uv_timer_stop(&outbox->timer);
        uv_queue_work(engine->loop, &lane->work, run_lane, on_flushed);
        return;
    }
}

static void copy_log(uv_work_t *work)
{
    (void)work;
    checkpoint_copy();
}

static void on_log_copied(uv_work_t *work, int status)
{
    (void)status;
    CONTAINER_OF(work, struct outbox, copy.work)->copy.stage = COPY_DONE;
}

/* While the engine is failing, its probe empties the log. */
static void advance_checkpoint(struct engine *engine)
{
    struct outbox *outbox = &engine->outbox;
    if (outbox->copy.stage == COPY_DONE) {
        outbox->copy.stage = COPY_NONE;
        if (!engine->failing.now)
            checkpoint_cut(engine->store);
    } else if (!engine->failing.now && checkpoint_begin(engine->store)) {
        outbox->copy.stage = COPY_RUNNING;
        uv_queue_work(engine->loop, &outbox->copy.work, copy_log, on_log_copied);
    }
}

static bool commit(struct engine *engine, struct error *error)
{
    if (!store_pending(engine->store))
        return true;
    fault_point("before-commit");
    if (!store_commit(engine->store, error))
        return false;
    fault_point("after-commit");
    if (engine->config->daemon.sync == SYNC_ALWAYS)
        engine->outbox.gate = store_commits(engine->store);
    return true;
}

static void fire_flushed(struct engine *engine)
{
    struct effects *committed = &engine->outbox.committed;
    while (!STAILQ_EMPTY(committed) &&
           STAILQ_FIRST(committed)->needs <= flush_reached(engine->store)) {
        struct effect *effect = take(committed);
        effect->fire(effect, NULL);
    }
}

bool outbox_commit(struct engine *engine, bool last, struct error *error)
{
    struct outbox *outbox = &engine->outbox;
    if (!outbox->flush_errno && !commit(engine, error))
        return false;
    if (last)
        flush_now(engine);
    if (outbox->flush_errno)
        return error_set(error, ERROR_UNAVAILABLE, "cannot flush the database: %s",
                         strerror(outbox->flush_errno));
    if (!last)
        advance_checkpoint(engine);
    flush_soon(engine);
    struct effects fresh = STAILQ_HEAD_INITIALIZER(fresh);
    STAILQ_CONCAT(&fresh, &outbox->fresh);
    for (struct effect *effect; (effect = take(&fresh));) {
        effect->needs = outbox->gate;
        if (effect->durable)
            STAILQ_INSERT_TAIL(&outbox->committed, effect, link);
        else
            effect->fire(effect, NULL);
    }
    fire_flushed(engine);
    return true;
}

void outbox_abort(struct engine *engine, const struct error *cause)
{
    struct outbox *outbox = &engine->outbox;
    flush_now(engine);
    fire_flushed(engine);
    STAILQ_CONCAT(&outbox->committed, &outbox->fresh);
    for (struct effect *effect; (effect = take(&outbox->committed));)
        effect->fire(effect, cause);
    /* The probe that ends a failure flushes everything. */
    outbox->gate = 0;
    outbox->requested = store_commits(engine->store);
    outbox->flush_errno = 0;
    outbox->flush_due = false;
    uv_timer_stop(&outbox->timer);
}
