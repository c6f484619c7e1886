#include "daemon/engine/recovery.h"

#include "common/log.h"
#include "daemon/core/ordered_set.h"
#include "daemon/engine/added_pools.h"
#include "daemon/engine/ahead.h"
#include "daemon/engine/ahead_recovery.h"
#include "daemon/engine/attempts.h"
#include "daemon/engine/audit.h"
#include "daemon/engine/batch_limits.h"
#include "daemon/engine/bulk_cancel.h"
#include "daemon/engine/callers.h"
#include "daemon/engine/definitions.h"
#include "daemon/engine/dependencies.h"
#include "daemon/engine/enforcement.h"
#include "daemon/engine/excess.h"
#include "daemon/engine/fairness.h"
#include "daemon/engine/high_water.h"
#include "daemon/engine/job_counts.h"
#include "daemon/engine/job_ids.h"
#include "daemon/engine/job_slots.h"
#include "daemon/engine/jobs.h"
#include "daemon/engine/loans.h"
#include "daemon/engine/log_removal.h"
#include "daemon/engine/notice_queue.h"
#include "daemon/engine/notice_watch.h"
#include "daemon/engine/outbox.h"
#include "daemon/engine/predecessor.h"
#include "daemon/engine/resources.h"
#include "daemon/engine/retention.h"
#include "daemon/engine/uploads.h"
#include "daemon/engine/workers.h"
#include "daemon/store/scan.h"
#include "daemon/store/uploads.h"

static struct ordered_set left_running; /* loaded as running, and yet to be recovered */

static void load_job(UNUSED void *context, const struct job *job)
{
    jobs_load(job);
    if (job_state(job) == STATE_RUNNING)
        ordered_set_add(&left_running, (struct set_entry){0, job->id});
}

void recovery_load(void)
{
    AUTO_BUFFER struct buffer warnings = {0};
    context_load_paused();
    job_ids_load();
    resources_apply_config();
    enforcement_apply_config();
    pools_apply_config(&warnings);
    added_pools_apply(&warnings);
    log_lines(log_warning, &warnings);
    struct hosted_pool *pool;
    POOLS_FOREACH (pool)
        fairness_load(pool);
    store_jobs_unfinished(engine->store, load_job, NULL);
    schedules_load();
    job_counts_add(STATE_SUCCEEDED, 0, store_job_count(engine->store) - job_counts->unfinished);
}

static void hold_unstarted_jobs(void)
{
    const struct selector unstarted = {.states = STATES_UNSTARTED, .uid = ANY_USER};
    struct match matches[SCAN_WINDOW];
    AUTO_JOB struct job job = {0};
    for (struct scan scan = {1, job_ids_last(), false}; scan.first <= scan.last;) {
        const size_t count = store_scan(engine->store, &unstarted, &scan, matches);
        for (size_t i = 0; i < count && store_job_load(engine->store, matches[i].id, &job); i++) {
            buffer_set_text(&job.latest.reason, SENTENCE_IN_DOUBT);
            jobs_apply(&job, EVENT_HOLD, NULL);
        }
    }
}

static void recover_running_jobs(void)
{
    if (predecessor->original)
        backends_disown();
    struct ordered_set latest = {0};
    ahead_recover(&left_running, &latest);
    AUTO_JOB struct job job = {0};
    for (int64_t id; (id = ordered_set_take(&left_running, 0));)
        if (store_job_load(engine->store, id, &job))
            attempts_recover(&job, ahead_is_superseded(&latest, &job));
    ordered_set_free(&latest);
    attempts_collect();
    if (predecessor->forgotten) {
        workers_stop_strays();
        hold_unstarted_jobs();
    }
    predecessor_forget();
}

/* At once, so that `map --resume` does not take them for jobs that will run. */
static void cancel_jobs_without_input(void)
{
    AUTO_JOB struct job job = {0};
    struct error error;
    for (int64_t id = 0; (id = store_upload_next_stale(engine->store, engine->boot, id));)
        if (store_job_load(engine->store, id, &job) && !uploads_check_intact(&job, &error))
            jobs_apply(&job, EVENT_CANCEL, &(struct event_details){.reason = error.message});
}

/* Those who watch for the ends of jobs go first, since recovery may end some. */
void recovery_run(void)
{
    audit_start();
    notice_queue_resume();
    notice_watch_start();
    dependencies_resume();
    bulk_cancel_resume();
    uploads_resume();
    predecessor_examine();
    const bool after_boot = predecessor->other_boot;
    recover_running_jobs();
    cancel_jobs_without_input();
    workers_remove_strays();
    log_removal_resume();
    retention_start();
    const struct hosted_pool *pool;
    POOLS_FOREACH (pool)
        if (pool->core.shutdown == SHUTDOWN_NOW)
            bulk_cancel_pool(pool);
    pools_update_frozen();
    AUTO_BUFFER struct buffer warnings = {0};
    definitions_apply_config(&warnings);
    if (after_boot)
        schedules_note_boot();
    log_lines(log_warning, &warnings);
}

void recovery_unload(const struct error *cause)
{
    tasks_abort(cause);
    outbox_abort(cause);
    loans_tidy();
    notice_queue_unload();
    workers_unload();
    ahead_unload();
    callers_unload();
    schedules_unload();
    delays_clear();
    pools_unload();
    resources_unload();
    batch_limits_clear();
    job_counts_clear();
    excess_forget();
    job_slots_clear();
    ordered_set_free(&left_running);
    store_rollback(engine->store);
}
