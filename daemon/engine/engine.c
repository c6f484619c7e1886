#include "daemon/engine/engine.h"

#include <sys/param.h>

#include "common/fault.h"
#include "common/log.h"
#include "daemon/engine/added_pools.h"
#include "daemon/engine/ahead.h"
#include "daemon/engine/attempts.h"
#include "daemon/engine/backup.h"
#include "daemon/engine/batch_limits.h"
#include "daemon/engine/definitions.h"
#include "daemon/engine/dispatch.h"
#include "daemon/engine/enforcement.h"
#include "daemon/engine/excess.h"
#include "daemon/engine/high_water.h"
#include "daemon/engine/job_ids.h"
#include "daemon/engine/jobs.h"
#include "daemon/engine/learning.h"
#include "daemon/engine/loans.h"
#include "daemon/engine/notice_queue.h"
#include "daemon/engine/outbox.h"
#include "daemon/engine/predecessor.h"
#include "daemon/engine/put_back.h"
#include "daemon/engine/recovery.h"
#include "daemon/engine/resources.h"
#include "daemon/engine/retention.h"
#include "daemon/engine/stop.h"
#include "daemon/engine/users.h"
#include "daemon/engine/workers.h"

#define PROBE_DELAY_FIRST 100
#define PROBE_DELAY_MOST 3000
/* After this long without a failure, the next one starts from the shortest delay again. */
#define PROBE_CALM 30000

static bool doubted;
static bool resting; /* for this turn */
static struct {
    int64_t delay, at;
    uv_timer_t timer;
} probe;

static bool wake_by_time(UNUSED struct task *task)
{
    const int64_t id = delays_take_due();
    if (id > DELAY_SCHEDULE_IDS)
        schedules_fire(id - DELAY_SCHEDULE_IDS);
    else if (id)
        jobs_apply_to(id, EVENT_DUE, NULL);
    return id != 0;
}

static bool wake_by_batch_limit(UNUSED struct task *task)
{
    const int64_t id = batch_limits_next();
    return id && jobs_apply_to(id, EVENT_REVIEW, NULL);
}

bool engine_open(uv_loop_t *loop, const struct paths *paths, struct config *config, bool pause,
                 struct error *error)
{
    static struct task by_time = {.step = wake_by_time}, by_limit = {.step = wake_by_batch_limit};
    outbox_open();
    batch_limits_open(&by_limit);
    if (context_open(loop, paths, config, error) && delays_open(&by_time, error) &&
        backends_start(loop, error)) {
        high_water_examine();
        recovery_load();
        context_set_paused(pause || engine->paused);
        predecessor_start();
        if (store_start(engine->store, paths->state_dir, error))
            return true;
    }
    engine_close();
    return false;
}

void engine_start(void)
{
    high_water_open();
    outbox_start(job_ids_last());
    recovery_run();
    engine_catch_up();
    if (engine->paused)
        log_warning(SENTENCE_DAEMON_PAUSED);
    fault_point("recovered");
}

static void close_handle(uv_handle_t *handle, UNUSED void *context)
{
    if (!uv_is_closing(handle))
        uv_close(handle, NULL);
}

void engine_close(void)
{
    struct error cause;
    error_set(&cause, ERROR_UNAVAILABLE, "the daemon is exiting");
    if (engine->store)
        recovery_unload(&cause);
    uv_walk(engine->loop, close_handle, NULL);
    uv_run(engine->loop, UV_RUN_DEFAULT);
    delays_close();
    users_close();
    high_water_close();
    context_close();
}

bool engine_reload(struct config_report *report)
{
    struct config *config = config_load(engine->paths->config, engine->paths->config_named, report);
    if (!config) {
        log_lines(log_error, &report->errors);
        log_error("the config was not reloaded");
        return false;
    }
    config_warn_if_absent(report, engine->paths->config);
    attempts_collect();
    context_set_config(config);
    resources_apply_config();
    enforcement_apply_config();
    learning_refigure(0);
    pools_apply_config(&report->warnings);
    added_pools_apply(&report->warnings);
    pools_update_frozen();
    definitions_apply_config(&report->warnings);
    excess_forget();
    retention_restart();
    log_lines(log_warning, &report->warnings);
    log_info("reloaded %s", engine->paths->config);
    return true;
}

void engine_resume(void)
{
    context_set_paused(false);
    pools_update_frozen();
    notice_queue_wake();
    retention_restart();
}

/* During a checkpoint reports wait, and only the tasks that read go on. */
static bool is_resting(void)
{
    return engine_defers_changes() && !store_pending(engine->store);
}

void engine_catch_up(void)
{
    if (is_resting())
        return;
    if (attempts_collect())
        tasks_run();
    dispatch_all(false);
}

/* Tasks go before the dispatch, so that jobs which are freed together compete by priority. */
bool engine_begin_turn(void)
{
    resting = is_resting();
    if (resting) {
        tasks_run();
        return false;
    }
    attempts_collect();
    put_back_review();
    schedules_review_if_due();
    tasks_run();
    dispatch_all(false);
    return true;
}

bool engine_end_turn(bool (*may_exit)(void))
{
    if (resting)
        return false;
    loans_settle();
    const bool last = stop_is_due(may_exit);
    dispatch_all(true);
    put_back_review();
    ahead_review();
    pools_end_turn();
    schedules_admit();
    delays_arm();
    return last;
}

/* Workers get their offers back before the commit, and after it those that it has added. */
bool engine_commit(bool last, struct error *error)
{
    const bool check = doubted && !engine->failure;
    doubted = false;
    if (check && !store_is_in_place(engine->store, error))
        return false;
    const bool commits = last || outbox_commit_is_due();
    if (!resting && commits) {
        ahead_store_windows();
        ahead_offer();
    }
    if (!outbox_commit(last, job_ids_last(), error))
        return false;
    if (!resting)
        ahead_offer();
    return true;
}

bool engine_is_busy(void)
{
    return tasks_runnable() || outbox_pending() || (workers_have_reports() && !is_resting());
}

void engine_doubt_store(void)
{
    doubted = true;
}

static void probe_later(void)
{
    const bool again = probe.delay && engine_now() - probe.at < PROBE_CALM;
    probe.delay = again ? MIN(probe.delay * 2, PROBE_DELAY_MOST) : PROBE_DELAY_FIRST;
    probe.at = engine_now();
    timer_start(&probe.timer, NULL, probe.delay);
}

bool engine_probe(void)
{
    struct error cause;
    if (!engine->failure || uv_is_active((uv_handle_t *)&probe.timer) ||
        outbox_is_checkpointing() || backup_is_under_way())
        return false;
    if (store_is_in_place(engine->store, &cause) && store_probe(engine->store, &cause))
        return true;
    context_set_failure(&cause);
    probe_later();
    return false;
}

void engine_fail(const struct error *cause)
{
    if (engine->failure) {
        outbox_abort(cause);
    } else {
        log_error("%s; running jobs go on, and nothing is taken or started until it works",
                  cause->message);
        context_set_failure(cause);
        recovery_unload(cause);
        recovery_load();
        probe_later();
    }
    store_rollback(engine->store);
}

void engine_recover(void)
{
    recovery_unload(engine->failure);
    context_set_failure(NULL);
    recovery_load();
    recovery_run();
    log_info("the database can be written again");
}
