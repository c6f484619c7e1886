#include "daemon/engine/prune.h"

#include <stdlib.h>

#include "common/fault.h"
#include "common/log_files.h"
#include "daemon/engine/jobs.h"
#include "daemon/store/batches.h"
#include "daemon/store/edges.h"
#include "daemon/store/keyed_members.h"
#include "daemon/store/log_removals.h"
#include "daemon/store/pruned.h"

#define LIST_BYTES (4096 * sizeof(struct log_removal))

struct shred_list {
    struct effect effect;
    uv_work_t work;
    STAILQ_ENTRY(shred_list) link;
    struct engine *engine;
    struct buffer shreds;
};

static void shred_files(uv_work_t *work)
{
    const struct buffer *shreds = &CONTAINER_OF(work, struct shred_list, work)->shreds;
    for (size_t at = 0; at < shreds->length; at += sizeof(struct log_removal)) {
        struct log_removal removal;
        memcpy(&removal, shreds->data + at, sizeof(removal));
        for (int64_t attempt = 1; attempt <= removal.attempts; attempt++)
            for (enum stream stream = 0; stream < STREAM_COUNT; stream++)
                log_file_remove((struct log_name){removal.job, attempt, stream});
    }
}

static void free_list(struct shred_list *list)
{
    list->engine->shredder.lists--;
    buffer_free(&list->shreds);
    free(list);
}

static void strike_off(const struct shred_list *list)
{
    for (size_t at = 0; at < list->shreds.length; at += sizeof(struct log_removal)) {
        struct log_removal removal;
        memcpy(&removal, list->shreds.data + at, sizeof(removal));
        store_log_removal_remove(list->engine->store, removal.job);
    }
}

/* One list at a time, so that a thread is always free for the flush. */
static void on_shredded(uv_work_t *work, int status)
{
    (void)status;
    struct shred_list *list = CONTAINER_OF(work, struct shred_list, work);
    struct engine *engine = list->engine;
    STAILQ_REMOVE_HEAD(&engine->shredder.ready, link);
    if (!engine->failing.now)
        strike_off(list);
    free_list(list);
    if (!STAILQ_EMPTY(&engine->shredder.ready))
        uv_queue_work(engine->loop, &STAILQ_FIRST(&engine->shredder.ready)->work, shred_files,
                      on_shredded);
}

static void on_committed(struct effect *effect, const struct error *failure)
{
    struct shred_list *list = CONTAINER_OF(effect, struct shred_list, effect);
    struct shredder *shredder = &list->engine->shredder;
    if (shredder->filling == list)
        shredder->filling = NULL;
    if (failure) {
        free_list(list);
        return;
    }
    fault_point("before-log-removal");
    if (STAILQ_EMPTY(&shredder->ready)) {
        STAILQ_INIT(&shredder->ready);
        uv_queue_work(list->engine->loop, &list->work, shred_files, on_shredded);
    }
    STAILQ_INSERT_TAIL(&shredder->ready, list, link);
}

static void shred_later(struct engine *engine, struct log_removal removal)
{
    struct shredder *shredder = &engine->shredder;
    if (!shredder->filling || shredder->filled_in != store_commits(engine->store) ||
        shredder->filling->shreds.length >= LIST_BYTES) {
        shredder->filling = xcalloc(1, sizeof(*shredder->filling));
        *shredder->filling = (struct shred_list){.effect = {.fire = on_committed, .durable = true},
                                                 .engine = engine};
        shredder->filled_in = store_commits(engine->store);
        shredder->lists++;
        outbox_add(engine, &shredder->filling->effect);
    }
    buffer_append(&shredder->filling->shreds, &removal, sizeof(removal));
}

void prune_resume(struct engine *engine)
{
    for (struct log_removal removal = {0}; store_log_removal_next(engine->store, &removal);)
        shred_later(engine, removal);
    engine->shredder.filling = NULL; /* that list waits for no commit, so nothing may join it */
}

static bool may_have_logs(const struct job *job)
{
    const struct attempt *latest = &job->latest;
    const bool known_silent =
        latest->number == 1 && latest->started_at && job_state(job) != STATE_LOST &&
        latest->streams[STREAM_STDOUT].kept + latest->streams[STREAM_STDERR].kept == 0;
    return latest->number > 0 && !known_silent;
}

static bool has_dependants(struct engine *engine, struct pruning *pruning, const struct job *job)
{
    if (job->watched && store_last_unfinished_child(engine->store, job->id))
        return true;
    const struct batch *batch = store_batch(engine->store, job->batch);
    if (!batch || !batch->watched)
        return false;
    struct batch_dependants *seen = &pruning->seen[(size_t)job->batch % COUNT_OF(pruning->seen)];
    if (seen->batch != job->batch || seen->as_of != engine->counts.arrivals)
        *seen = (struct batch_dependants){job->batch,
                                          store_last_unfinished_child(engine->store, -job->batch),
                                          engine->counts.arrivals};
    return seen->last > job->id;
}

bool prune_must_wait(const struct engine *engine)
{
    return engine->settling.active;
}

bool prune_job(struct engine *engine, struct pruning *pruning, const struct job *job)
{
    if (has_dependants(engine, pruning, job))
        return false;
    struct batch *batch = store_batch_edit(engine->store, job->batch);
    if (batch) {
        batch->pruned++;
        if (job_state(job) != STATE_SUCCEEDED &&
            (!batch->first_pruned_unsuccessful || job->id < batch->first_pruned_unsuccessful))
            batch->first_pruned_unsuccessful = job->id;
    }
    if (job->spec.key.length)
        store_keyed_update(engine->store, job, true);
    if (job_state(job) != STATE_SUCCEEDED)
        store_pruned_add(engine->store, job);
    if (job->id == engine->last_id)
        store_set_meta(engine->store, "last_id", job->id);
    jobs_count(engine, job, -1);
    store_job_delete(engine->store, job);
    if (may_have_logs(job)) {
        const struct log_removal removal = {job->id, job->latest.number};
        store_log_removal_add(engine->store, removal);
        shred_later(engine, removal);
    }
    return true;
}

bool prune_reclaim(struct engine *engine)
{
    return engine->shredder.lists > 0 || store_shrink(engine->store);
}
