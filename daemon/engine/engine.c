#include "daemon/engine/engine.h"

#include <stdlib.h>

#include "common/clock.h"
#include "common/fault.h"
#include "common/log.h"
#include "common/log_files.h"
#include "daemon/engine/callers.h"
#include "daemon/engine/definitions.h"
#include "daemon/engine/pools.h"
#include "daemon/engine/predecessor.h"
#include "daemon/engine/recovery.h"
#include "daemon/engine/stop.h"
#include "daemon/engine/submit.h"
#include "daemon/engine/workers.h"
#include "daemon/store/checkpoint.h"

#define PROBE_DELAY_FIRST 100
#define PROBE_DELAY_MOST 3000
/* After this long without a failure, the next one starts from the shortest delay again. */
#define PROBE_CALM 30000

int64_t engine_now(const struct engine *engine)
{
    return (int64_t)uv_now(engine->loop);
}

bool engine_writable(const struct engine *engine, struct error *error)
{
    if (engine->failing.now)
        *error = engine->failing.cause;
    return !engine->failing.now;
}

void engine_doubt_store(struct engine *engine)
{
    engine->failing.doubted = true;
}

bool engine_has_disk(struct engine *engine, struct error *error)
{
    if (engine->disk == DISK_UNCHECKED)
        engine->disk = state_disk_is_low() ? DISK_LOW : DISK_ROOMY;
    return engine->disk == DISK_ROOMY ||
           error_set(error, ERROR_UNAVAILABLE,
                     "the disk of %s is nearly full; no job is taken until it has more space",
                     engine->paths->state_dir);
}

bool engine_defers_changes(const struct engine *engine)
{
    return !engine->failing.now && checkpoint_is_under_way(engine->store);
}

static void unload(struct engine *engine, const struct error *cause)
{
    engine->hooks.reset(engine->hooks.context, cause);
    tasks_abort(engine, cause);
    outbox_abort(engine, cause);
    workers_release(engine);
    callers_release(engine);
    schedules_unload(engine);
    delays_clear(&engine->delays);
    pools_unload(engine);
    ordered_set_free(&engine->left_running);
    batch_limits_clear(&engine->limits);
    free(engine->counts.users);
    engine->counts = (struct job_counts){0};
    store_rollback(engine->store);
}

static void probe_later(struct engine *engine);

static void on_probe_due(uv_timer_t *timer)
{
    struct engine *engine = timer->data;
    engine->failing.probe_due = true;
}

/* Only once the turn's replies have left: dropping memory would turn them into errors. */
static void probe(struct engine *engine)
{
    engine->failing.probe_due = false;
    if (!store_is_in_place(engine->store, &engine->failing.cause) ||
        !store_probe(engine->store, &engine->failing.cause)) {
        probe_later(engine);
        return;
    }
    unload(engine, &engine->failing.cause);
    engine->failing.now = false;
    recovery_load(engine);
    recovery_run(engine);
    log_info("the database can be written again");
}

static void probe_later(struct engine *engine)
{
    const int64_t now = engine_now(engine);
    const bool again = engine->failing.delay && now - engine->failing.at < PROBE_CALM;
    const int64_t delay = again ? engine->failing.delay * 2 : PROBE_DELAY_FIRST;
    engine->failing.delay = delay < PROBE_DELAY_MOST ? delay : PROBE_DELAY_MOST;
    engine->failing.at = now;
    uv_timer_start(&engine->failing.timer, on_probe_due, (uint64_t)engine->failing.delay, 0);
}

static void fail(struct engine *engine, const struct error *cause)
{
    if (engine->failing.now) {
        outbox_abort(engine, cause);
        store_rollback(engine->store);
        return;
    }
    log_error("%s; running jobs go on, and nothing is taken or started until it works",
              cause->message);
    engine->failing.now = true;
    engine->failing.cause = *cause;
    unload(engine, cause);
    recovery_load(engine);
    store_rollback(engine->store);
    probe_later(engine);
}

static void on_busy(uv_idle_t *idle)
{
    (void)idle;
}

static void on_turn(uv_prepare_t *prepare)
{
    struct engine *engine = prepare->data;
    tasks_run(engine);
    submit_admit_blocked(engine);
    loans_settle(engine);
    pools_settle(engine);
    schedules_admit(engine);
    delays_arm(engine);
    const bool last = stop_is_due(engine);
    engine->hooks.settled(engine->hooks.context);
    struct error error;
    const bool doubted = engine->failing.doubted && !engine->failing.now;
    engine->failing.doubted = false;
    if ((doubted && !store_is_in_place(engine->store, &error)) ||
        !outbox_commit(engine, last, &error))
        fail(engine, &error);
    if (engine->failing.probe_due && !last && engine->outbox.copy.stage == COPY_NONE)
        probe(engine);
    engine->hooks.released(engine->hooks.context);
    engine->disk = DISK_UNCHECKED;
    if (last)
        uv_stop(engine->loop);
    else if (tasks_runnable(engine) || outbox_pending(engine))
        uv_idle_start(&engine->busy, on_busy);
    else
        uv_idle_stop(&engine->busy);
}

static void init_handles(struct engine *engine)
{
    uv_prepare_init(engine->loop, &engine->turn);
    uv_idle_init(engine->loop, &engine->busy);
    engine->turn.data = engine;
    uv_timer_t *const timers[] = {&engine->pool_timer,      &engine->stop_timer,
                                  &engine->failing.timer,   &engine->outbox.timer,
                                  &engine->retention.timer, &engine->loans.timer};
    for (size_t i = 0; i < COUNT_OF(timers); i++) {
        uv_timer_init(engine->loop, timers[i]);
        timers[i]->data = engine;
    }
}

static bool open_store(struct engine *engine, struct error *error)
{
    engine->store = store_open(engine->paths->state_dir, error);
    if (!engine->store)
        return false;
    recovery_load(engine);
    predecessor_start(engine);
    return store_start(engine->store, engine->paths->state_dir, error);
}

struct engine *engine_open(uv_loop_t *loop, const struct paths *paths, struct config *config,
                           struct error *error)
{
    struct engine *engine = xcalloc(1, sizeof(*engine));
    engine->loop = engine->lookups.loop = loop;
    engine->paths = paths;
    engine->config = config;
    engine->started_at = clock_wall_ms();
    engine->last_serial = engine->started_at * 1000;
    TAILQ_INIT(&engine->pools);
    tasks_init(&engine->tasks);
    outbox_init(&engine->outbox);
    init_handles(engine);
    account_own(&engine->account);
    if (delays_open(engine, error) && recovery_identify_boot(engine, error) &&
        backends_start(loop, error) && open_store(engine, error))
        return engine;
    engine_close(engine);
    return NULL;
}

void engine_start(struct engine *engine, const struct engine_hooks *hooks)
{
    engine->hooks = *hooks;
    recovery_run(engine);
    fault_point("recovered");
    uv_prepare_start(&engine->turn, on_turn);
}

static void ignore_reset(void *context, const struct error *cause)
{
    (void)context;
    (void)cause;
}

static void close_handle(uv_handle_t *handle, void *context)
{
    (void)context;
    if (!uv_is_closing(handle))
        uv_close(handle, NULL);
}

void engine_close(struct engine *engine)
{
    struct error cause;
    error_set(&cause, ERROR_UNAVAILABLE, "the daemon is exiting");
    engine->hooks.reset = ignore_reset;
    if (engine->store)
        unload(engine, &cause);
    uv_walk(engine->loop, close_handle, NULL);
    uv_run(engine->loop, UV_RUN_DEFAULT);
    delays_close(&engine->delays);
    store_close(engine->store);
    config_free(engine->config);
    account_free(&engine->account);
    user_free(&engine->last_user);
    free(engine);
}

bool engine_reload(struct engine *engine, struct config_report *report)
{
    struct config *config = config_load(engine->paths->config, engine->paths->config_named, report);
    if (!config) {
        log_lines(log_error, &report->errors);
        log_error("the config was not reloaded");
        return false;
    }
    config_warn_if_absent(report, engine->paths->config);
    config_free(engine->config);
    engine->config = config;
    pools_apply_config(engine, &report->warnings);
    pools_update_holds(engine);
    definitions_apply_config(engine, &report->warnings);
    retention_restart(engine);
    log_lines(log_warning, &report->warnings);
    log_info("reloaded %s", engine->paths->config);
    return true;
}
