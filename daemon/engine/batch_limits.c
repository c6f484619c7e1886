#include "daemon/engine/batch_limits.h"

#include "common/clock.h"
#include "daemon/core/ordered_set.h"
#include "daemon/core/rate.h"
#include "daemon/engine/context.h"
#include "daemon/store/batches.h"

/* An entry's key has the batch above these bits, and the priority, inverted, in them. */
#define PRIORITY_BITS 32

static struct ordered_set waiting;
static struct ordered_set queued;   /* each batch's last job first */
static struct ordered_set to_check; /* batches that may have room for a job that waits */
static struct ordered_set resting; /* batches that wait for their rate, by the time of their turn */
static uv_timer_t timer;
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
    ordered_set_free(&resting);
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

/* `own` is the state of a job that is not to be counted. */
static bool is_full(const struct batch *batch, enum job_state own)
{
    const int64_t active = batch->counts[STATE_QUEUED] + batch->counts[STATE_RUNNING];
    return batch->limit && active - (own == STATE_QUEUED || own == STATE_RUNNING) >= batch->limit;
}

static int64_t time_to_turn(const struct batch *batch)
{
    return batch->rate ? rate_wait(batch->rate, batch->last_start, clock_wall_ms() * 1000) : 0;
}

static bool has_room(int64_t id, enum job_state own)
{
    const struct batch *batch = store_batch(engine->store, id);
    if (!batch || is_full(batch, own))
        return !batch;
    return !batch->rate ||
           (batch->counts[STATE_QUEUED] == (own == STATE_QUEUED) && !time_to_turn(batch));
}

bool batch_limits_is_pacing(int64_t id)
{
    const struct batch *batch = store_batch(engine->store, id);
    return batch && batch->rate && !is_full(batch, STATE_WAITING);
}

void batch_limits_note_start(const struct job *job)
{
    const struct batch *known = store_batch(engine->store, job->batch);
    struct batch *batch = known && known->rate ? store_batch_edit(engine->store, job->batch) : NULL;
    if (!batch)
        return;
    batch->last_start =
        rate_note_start(batch->rate, batch->last_start, job->latest.started_at * 1000);
    batch_limits_recheck(job->batch);
}

static void wake_resting(UNUSED uv_timer_t *fired)
{
    for (int64_t batch; (batch = ordered_set_take(&resting, engine_now()));)
        batch_limits_recheck(batch);
    const struct set_entry *next = ordered_set_from(&resting, SET_START);
    if (next)
        timer_start(&timer, wake_resting, next->key - engine_now());
}

/* Its turn may have come since it was found not to have, so it rests a millisecond in any case. */
static void rest_until_turn(int64_t id)
{
    const struct batch *batch = store_batch(engine->store, id);
    if (!batch_limits_is_pacing(id) || batch->counts[STATE_QUEUED] > 0)
        return;
    const int64_t wait = time_to_turn(batch);
    ordered_set_add(&resting, (struct set_entry){engine_now() + (wait ? wait : 1), id});
    timer_start(&timer, wake_resting, ordered_set_from(&resting, SET_START)->key - engine_now());
}

bool batch_limits_hold_back(const struct job *job)
{
    if (!job->batch)
        return false;
    const struct set_entry *first = first_of(&waiting, job->batch);
    return (first && set_entry_before(*first, entry_of(job))) ||
           !has_room(job->batch, job_state(job));
}

void batch_limits_add(const struct job *job)
{
    const struct batch *batch = store_batch(engine->store, job->batch);
    if (job_state(job) == STATE_WAITING)
        ordered_set_add(&waiting, entry_of(job));
    else if (batch && (batch->limit || batch->rate))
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
            first && has_room(batch->key, STATE_WAITING) ? first->id : outranked_job(batch->key);
        if (next)
            return next;
        if (first)
            rest_until_turn(batch->key);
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
         next = ordered_set_from(&waiting, set_entry_next(*next)))
        jobs[count++] = next->id;
    return count;
}
