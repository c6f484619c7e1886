#include "daemon/engine/job_slots.h"

#include <stdlib.h>

#include "daemon/engine/context.h"
#include "daemon/store/batches.h"

struct holder {
    int64_t job, batch, slot, worker;
    const struct hosted_pool *pool; /* NULL if it is numbered within its batch */
};

static struct holder *holders;
static size_t count, capacity;

static int64_t limit_of(const struct job *job)
{
    const struct batch *batch = store_batch(engine->store, job->batch);
    return batch ? batch->limit : 0;
}

/* `pool` is NULL for a job that is numbered within its batch. */
static bool is_rival(const struct holder *other, const struct hosted_pool *pool, int64_t batch)
{
    return pool ? other->pool == pool : other->batch == batch;
}

static int64_t lowest_free(const struct hosted_pool *pool, int64_t batch)
{
    AUTO_FREE bool *taken = xcalloc(count + 2, sizeof(*taken));
    for (size_t i = 0; i < count; i++)
        if (is_rival(&holders[i], pool, batch) && holders[i].slot <= (int64_t)count)
            taken[holders[i].slot] = true;
    int64_t lowest = 1;
    while (taken[lowest])
        lowest++;
    return lowest;
}

int64_t job_slots_choose(const struct job *job, int64_t worker)
{
    const int64_t limit = limit_of(job);
    const struct hosted_pool *pool = limit ? NULL : pools_of_job(job);
    bool fits = worker > 0 && worker <= (pool ? pool->core.rules.max_size : limit);
    for (size_t i = 0; fits && i < count; i++)
        fits = holders[i].slot != worker || !is_rival(&holders[i], pool, job->batch);
    return fits ? worker : lowest_free(pool, job->batch);
}

void job_slots_account_for(const struct job *job)
{
    size_t at = 0;
    while (at < count && holders[at].job != job->id)
        at++;
    if (job_state(job) != STATE_RUNNING && at < count)
        holders[at] = holders[--count];
    if (job_state(job) != STATE_RUNNING || at < count || job->latest.job_slot <= 0)
        return;
    if (count == capacity)
        holders = xreallocarray(holders, capacity = 2 * capacity + 16, sizeof(*holders));
    holders[count++] = (struct holder){job->id, job->batch, job->latest.job_slot, job->latest.slot,
                                       limit_of(job) ? NULL : pools_of_job(job)};
}

bool job_slots_follow_workers(const struct hosted_pool *pool)
{
    for (size_t i = 0; i < count; i++)
        if (holders[i].pool == pool && holders[i].slot != holders[i].worker)
            return false;
    return pool_highest_slot(&pool->core) <= pool->core.rules.max_size;
}

void job_slots_clear(void)
{
    free(holders);
    holders = NULL;
    count = capacity = 0;
}
