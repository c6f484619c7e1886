#include "daemon/engine/batch_limits.h"

#include "daemon/engine/jobs.h"
#include "daemon/store/batches.h"

/* An entry's key has the batch above these bits, and the priority, inverted, in them. */
#define PRIORITY_BITS 32

static struct set_entry start_of(int64_t batch)
{
    return (struct set_entry){batch << PRIORITY_BITS, 0};
}

static struct set_entry entry_of(const struct job *job)
{
    return (struct set_entry){start_of(job->batch).key + INT32_MAX - job->spec.priority, job->id};
}

/* Turns the order within a batch round. Doing it twice gives the entry back. */
static struct set_entry reversed(struct set_entry entry)
{
    return (struct set_entry){entry.key ^ UINT32_MAX, NO_JOB - entry.id};
}

/* The batch's first entry, or NULL. */
static const struct set_entry *first_of(const struct ordered_set *set, int64_t batch)
{
    const struct set_entry *found = ordered_set_from(set, start_of(batch));
    return found && found->key >> PRIORITY_BITS == batch ? found : NULL;
}

static const struct set_entry *first_filed(const struct engine *engine, int64_t batch)
{
    return first_of(&engine->limits.filed, batch);
}

/* The batch's last queued job, if its priority is below that of a filed one; else 0. */
static int64_t outranked_job(const struct engine *engine, int64_t batch)
{
    const struct set_entry *filed = first_filed(engine, batch);
    const struct set_entry *last = filed ? first_of(&engine->limits.queued, batch) : NULL;
    return last && reversed(*last).key > filed->key ? reversed(*last).id : 0;
}

static bool has_room(const struct batch *batch, int64_t besides)
{
    return !batch || !batch->limit ||
           batch->counts[STATE_QUEUED] + batch->counts[STATE_RUNNING] - besides < batch->limit;
}

/* Lets one job go, or has one give up its turn, in a batch that may have room. */
static bool release(struct engine *engine, struct task *task)
{
    (void)task;
    const struct set_entry *loose = ordered_set_from(&engine->limits.loose, SET_START);
    if (!loose)
        return false;
    const int64_t batch = loose->key;
    const struct set_entry *filed = first_filed(engine, batch);
    const int64_t next = filed && has_room(store_batch(engine->store, batch), 0)
                             ? filed->id
                             : outranked_job(engine, batch);
    AUTO_JOB struct job job = {0};
    if (next && store_job_load(engine->store, next, &job)) {
        jobs_withdraw(engine, &job);
        jobs_review(engine, &job);
    } else {
        ordered_set_remove(&engine->limits.loose, *loose);
    }
    return true;
}

void batch_limits_loosen(struct engine *engine, int64_t batch)
{
    if (!first_filed(engine, batch))
        return;
    ordered_set_add(&engine->limits.loose, (struct set_entry){batch, 0});
    engine->limits.release.step = release;
    task_start(engine, &engine->limits.release);
}

static void loosen_if_outranked(struct engine *engine, int64_t batch)
{
    if (!engine->failing.now && outranked_job(engine, batch))
        batch_limits_loosen(engine, batch);
}

bool batch_limits_hold_back(struct engine *engine, const struct job *job)
{
    if (!job->batch)
        return false;
    const struct set_entry *first = first_filed(engine, job->batch);
    const bool active = job_state(job) == STATE_QUEUED || job_state(job) == STATE_RUNNING;
    return (first && set_entry_before(*first, entry_of(job))) ||
           !has_room(store_batch(engine->store, job->batch), active);
}

void batch_limits_file(struct engine *engine, const struct job *job)
{
    ordered_set_add(&engine->limits.filed, entry_of(job));
    loosen_if_outranked(engine, job->batch);
}

void batch_limits_unfile(struct engine *engine, const struct job *job)
{
    ordered_set_remove(&engine->limits.filed, entry_of(job));
}

void batch_limits_count_queued(struct engine *engine, const struct job *job, int64_t change)
{
    const struct batch *batch = store_batch(engine->store, job->batch);
    if (!batch || !batch->limit)
        return;
    if (change < 0) {
        ordered_set_remove(&engine->limits.queued, reversed(entry_of(job)));
        return;
    }
    ordered_set_add(&engine->limits.queued, reversed(entry_of(job)));
    loosen_if_outranked(engine, job->batch);
}

void batch_limits_resume(struct engine *engine)
{
    struct set_entry from = SET_START;
    for (const struct set_entry *filed; (filed = ordered_set_from(&engine->limits.filed, from));) {
        const int64_t batch = filed->key >> PRIORITY_BITS;
        from = start_of(batch + 1);
        batch_limits_loosen(engine, batch);
    }
}

void batch_limits_clear(struct batch_limits *limits)
{
    ordered_set_free(&limits->filed);
    ordered_set_free(&limits->queued);
    ordered_set_free(&limits->loose);
}
