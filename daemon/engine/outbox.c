/* Flushes run on libuv's threads, so the loop serves on meanwhile, and the commits that pile up
 * behind one flush share the next. */
#include "daemon/engine/outbox.h"

#include <errno.h>
#include <unistd.h>

#include "common/fault.h"
#include "daemon/engine/engine.h"

/* Under `sync: periodic`; it leaves half of the promised second for the flush itself. */
#define FLUSH_AFTER 500

void outbox_init(struct outbox *outbox)
{
    STAILQ_INIT(&outbox->fresh);
    STAILQ_INIT(&outbox->committed);
    /* The last daemon may have died between a commit and its flush. */
    outbox->commits = outbox->gate = 1;
}

void outbox_add(struct engine *engine, struct effect *effect)
{
    STAILQ_INSERT_TAIL(&engine->outbox.fresh, effect, link);
}

void outbox_demand_flush(struct engine *engine)
{
    engine->outbox.gate = engine->outbox.commits + 1;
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

static void note_flush(struct outbox *outbox, int64_t covers, int failure)
{
    if (failure || fault_point("flush"))
        outbox->flush_errno = failure ? failure : EIO;
    else if (covers > outbox->flushed && !outbox->flush_errno)
        outbox->flushed = covers;
}

static void on_flushed(uv_fs_t *request)
{
    struct flush *flush = CONTAINER_OF(request, struct flush, request);
    note_flush(request->data, flush->covers, (int)-request->result);
    flush->covers = 0;
    uv_fs_req_cleanup(request);
}

static void flush_now(struct engine *engine)
{
    struct outbox *outbox = &engine->outbox;
    if (outbox->flushed < outbox->commits)
        note_flush(outbox, outbox->commits,
                   fdatasync(store_flush_fd(engine->store, 0)) ? errno : 0);
}

static void on_flush_due(uv_timer_t *timer)
{
    struct engine *engine = timer->data;
    engine->outbox.flush_due = true;
}

static bool wants_flush(const struct outbox *outbox)
{
    return outbox->gate > outbox->requested || outbox->flush_due;
}

static void flush_soon(struct engine *engine)
{
    struct outbox *outbox = &engine->outbox;
    if (outbox->requested >= outbox->commits)
        return;
    if (!wants_flush(outbox)) {
        if (!uv_is_active((uv_handle_t *)&outbox->timer))
            uv_timer_start(&outbox->timer, on_flush_due, FLUSH_AFTER, 0);
        return;
    }
    for (size_t lane = 0; lane < STORE_FLUSH_LANES; lane++) {
        struct flush *flush = &outbox->flushes[lane];
        if (flush->covers)
            continue;
        flush->covers = outbox->requested = outbox->commits;
        flush->request.data = outbox;
        outbox->flush_due = false;
        uv_timer_stop(&outbox->timer);
        uv_fs_fdatasync(engine->loop, &flush->request, store_flush_fd(engine->store, lane),
                        on_flushed);
        return;
    }
}

static enum commit_kind kind_of_commit(const struct engine *engine, bool last)
{
    if (last || engine->config->daemon.sync == SYNC_ALWAYS)
        return COMMIT_PLAIN;
    return wants_flush(&engine->outbox) ? COMMIT_FIRM : COMMIT_LIGHT;
}

static bool commit(struct engine *engine, bool last, struct error *error)
{
    struct outbox *outbox = &engine->outbox;
    const enum commit_kind kind = kind_of_commit(engine, last);
    const bool firms_up = kind != COMMIT_LIGHT && store_has_light_commits(engine->store);
    if (!store_pending(engine->store) && (!firms_up || engine->failing.now))
        return true;
    fault_point("before-commit");
    if (!store_commit(engine->store, kind, error))
        return false;
    fault_point("after-commit");
    outbox->commits++;
    if (engine->config->daemon.sync == SYNC_ALWAYS)
        outbox->gate = outbox->commits;
    return true;
}

static void fire_flushed(struct outbox *outbox)
{
    while (!STAILQ_EMPTY(&outbox->committed) &&
           STAILQ_FIRST(&outbox->committed)->needs <= outbox->flushed) {
        struct effect *effect = take(&outbox->committed);
        effect->fire(effect, NULL);
    }
}

bool outbox_commit(struct engine *engine, bool last, struct error *error)
{
    struct outbox *outbox = &engine->outbox;
    if (!outbox->flush_errno && !commit(engine, last, error))
        return false;
    if (last)
        flush_now(engine);
    if (outbox->flush_errno)
        return error_set(error, ERROR_UNAVAILABLE, "cannot flush the database: %s",
                         strerror(outbox->flush_errno));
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
    fire_flushed(outbox);
    return true;
}

void outbox_abort(struct engine *engine, const struct error *cause)
{
    struct outbox *outbox = &engine->outbox;
    flush_now(engine);
    fire_flushed(outbox);
    STAILQ_CONCAT(&outbox->committed, &outbox->fresh);
    for (struct effect *effect; (effect = take(&outbox->committed));)
        effect->fire(effect, cause);
    /* The probe that ends a failure flushes everything. */
    outbox->gate = outbox->requested = outbox->flushed = outbox->commits;
    outbox->flush_errno = 0;
    outbox->flush_due = false;
    uv_timer_stop(&outbox->timer);
}
