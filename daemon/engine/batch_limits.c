#include "daemon/engine/batch_limits.h"

#include "daemon/core/ordered_set.h"
#include "daemon/engine/context.h"
#include "daemon/store/batches.h"

/* An entry's key has the batch above these bits, and the priority, inverted, in them. */
#define PRIORITY_BITS 32

static struct ordered_set waiting;
static struct ordered_set queued;   /* each batch's last job first */
static struct ordered_set to_check; /* batches that may have room for a job that waits */
static struct task *on_room;

void batch_limits_open(struct task *task)
{
    on_room = task;
}

void batch_limits_clear(void)
{
    ordered_set_free(&waiting);
    ordered_set_free(&queued);
    ordered_set_free(&to_check);
}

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

/* The batch's last queued job, if its priority is below that of one that waits; else 0. */
static int64_t outranked_job(int64_t batch)
{
    const struct set_entry *first = first_of(&waiting, batch);
    const struct set_entry *last = first ? first_of(&queued, batch) : NULL;
    return last && reversed(*last).key > first->key ? reversed(*last).id : 0;
}

static bool has_room(int64_t id, int64_t besides)
{
    const struct batch *batch = store_batch(engine->store, id);
    return !batch || !batch->limit ||
           batch->counts[STATE_QUEUED] + batch->counts[STATE_RUNNING] - besides < batch->limit;
}

bool batch_limits_hold_back(const struct job *job)
{
    if (!job->batch)
        return false;
    const struct set_entry *first = first_of(&waiting, job->batch);
    const bool active = job_state(job) == STATE_QUEUED || job_state(job) == STATE_RUNNING;
    return (first && set_entry_before(*first, entry_of(job))) || !has_room(job->batch, active);
}

void batch_limits_add(const struct job *job)
{
    const struct batch *batch = store_batch(engine->store, job->batch);
    if (job_state(job) == STATE_WAITING)
        ordered_set_add(&waiting, entry_of(job));
    else if (batch && batch->limit)
        ordered_set_add(&queued, reversed(entry_of(job)));
    batch_limits_recheck(job->batch);
}

void batch_limits_remove(const struct job *job)
{
    if (job_state(job) == STATE_WAITING)
        ordered_set_remove(&waiting, entry_of(job));
    else
        ordered_set_remove(&queued, reversed(entry_of(job)));
}

void batch_limits_recheck(int64_t batch)
{
    if (engine->failure || !first_of(&waiting, batch))
        return;
    ordered_set_add(&to_check, (struct set_entry){batch, 0});
    task_start(on_room);
}

int64_t batch_limits_next(void)
{
    for (const struct set_entry *batch; (batch = ordered_set_from(&to_check, SET_START));) {
        const struct set_entry *first = first_of(&waiting, batch->key);
        const int64_t next =
            first && has_room(batch->key, 0) ? first->id : outranked_job(batch->key);
        if (next)
            return next;
        ordered_set_remove(&to_check, *batch);
    }
    return 0;
}

bool batch_limits_have_waiting(void)
{
    return waiting.count > 0;
}

int64_t batch_limits_list_waiting(int64_t batch, int64_t most, int64_t *jobs)
{
    int64_t count = 0;
    for (const struct set_entry *next = batch ? first_of(&waiting, batch) : NULL;
         count < most && next && next->key >> PRIORITY_BITS == batch;
         next = ordered_set_from(&waiting, (struct set_entry){next->key, next->id + 1}))
        jobs[count++] = next->id;
    return count;
}
