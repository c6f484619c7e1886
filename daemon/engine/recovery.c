#include "daemon/engine/recovery.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "common/fault.h"
#include "common/hash.h"
#include "common/log.h"
#include "daemon/backend/backend.h"
#include "daemon/engine/batches.h"
#include "daemon/engine/callers.h"
#include "daemon/engine/definitions.h"
#include "daemon/engine/dependencies.h"
#include "daemon/engine/jobs.h"
#include "daemon/engine/overrides.h"
#include "daemon/engine/predecessor.h"
#include "daemon/engine/workers.h"

/* Under `sync: periodic` a power loss can undo acknowledged submits. So that their ids do not
 * return, ids are reserved in flushed blocks, and after a reboot the rest of a block is skipped. */
#define ID_BLOCK 10000
#define BOOT_ID "/proc/sys/kernel/random/boot_id"

bool recovery_identify_boot(struct engine *engine, struct error *error)
{
    char id[64];
    AUTO_CLOSE int fd = open(BOOT_ID, O_RDONLY | O_CLOEXEC);
    const ssize_t length = fd < 0 ? -1 : read(fd, id, sizeof(id));
    if (length < 0)
        return error_set(error, ERROR_UNAVAILABLE, "cannot read " BOOT_ID ": %s", strerror(errno));
    if (fault_point("same-boot"))
        id[0] = '-';
    engine->boot = (int64_t)(hash_bytes(id, (size_t)length) >> 1) | 1;
    return true;
}

int64_t recovery_next_id(struct engine *engine)
{
    if (++engine->last_id > engine->reserved_id && engine->config->daemon.sync == SYNC_PERIODIC) {
        engine->reserved_id = engine->last_id + ID_BLOCK;
        store_set_meta(engine->store, "reserved_id", engine->reserved_id);
        store_set_meta(engine->store, "reserved_in_boot", engine->boot);
        outbox_demand_flush(engine);
    }
    return engine->last_id;
}

void recovery_return_ids(struct engine *engine)
{
    if (engine->reserved_id)
        store_set_meta(engine->store, "reserved_id", 0);
    engine->reserved_id = 0;
}

static void load_ids(struct engine *engine)
{
    engine->last_id = store_job_last_id(engine->store);
    engine->reserved_id = store_meta(engine->store, "reserved_id");
    if (engine->reserved_id > engine->last_id &&
        store_meta(engine->store, "reserved_in_boot") != engine->boot) {
        engine->last_id = engine->reserved_id;
        store_set_meta(engine->store, "last_id", engine->last_id);
    }
}

static void load_job(void *context, const struct job *job)
{
    struct engine *engine = context;
    jobs_count(engine, job, 1);
    if (job_state(job) == STATE_QUEUED)
        queue_add(&pools_of_job(engine, job)->core.queue, job_ticket(job), job->evictable);
    else if (job_state(job) == STATE_WAITING)
        jobs_file(engine, job);
    else
        ordered_set_add(&engine->left_running, (struct set_entry){0, job->id});
}

void recovery_load(struct engine *engine)
{
    AUTO_BUFFER struct buffer warnings = {0};
    load_ids(engine);
    pools_apply_config(engine, &warnings);
    log_lines(log_warning, &warnings);
    store_jobs_unfinished(engine->store, load_job, engine);
    schedules_load(engine);
    engine->counts.finished = store_job_count(engine->store) - engine->counts.unfinished;
}

static void recover_running_jobs(struct engine *engine)
{
    predecessor_examine(engine);
    if (engine->predecessor.original)
        backends_disown();
    AUTO_JOB struct job job = {0};
    struct set_entry from = SET_START;
    for (const struct set_entry *left; (left = ordered_set_from(&engine->left_running, from));) {
        from = (struct set_entry){0, left->id + 1};
        if (!store_job_load(engine->store, left->id, &job))
            break;
        if (job.caller_pid && engine->predecessor.original)
            jobs_disown(engine, &job);
        else if (job.caller_pid)
            callers_recover(engine, &job);
        else
            workers_recover(engine, &job);
    }
    ordered_set_free(&engine->left_running);
    memset(&engine->predecessor, 0, sizeof(engine->predecessor));
}

void recovery_run(struct engine *engine)
{
    recover_running_jobs(engine);
    workers_sweep(engine);
    dependencies_resume(engine);
    batches_resume(engine);
    prune_resume(engine);
    retention_start(engine);
    struct hosted_pool *pool;
    TAILQ_FOREACH (pool, &engine->pools, link)
        if (pool->core.door == DOOR_STOP)
            overrides_shutdown(pool, true);
    pools_update_holds(engine);
    AUTO_BUFFER struct buffer warnings = {0};
    definitions_apply_config(engine, &warnings);
    log_lines(log_warning, &warnings);
}
