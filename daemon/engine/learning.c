#include "daemon/engine/learning.h"

#include <sys/param.h>

#include "daemon/engine/context.h"
#include "daemon/engine/pools.h"
#include "daemon/engine/resources.h"
#include "daemon/store/batches.h"
#include "daemon/store/peaks.h"

void learning_refigure(int64_t subject)
{
    resources_forget_figure();
    const struct hosted_pool *pool;
    POOLS_FOREACH (pool)
        dispatcher_refigure(pool->core.dispatcher, subject, resources_figure_of);
}

static void note_in_batch(const struct job *job)
{
    struct batch *batch = job->spec.memory > 0 ? store_batch_edit(engine->store, job->batch) : NULL;
    if (!batch)
        return;
    const bool was_killed = job_state(job) == STATE_FAILED && job->latest.signal;
    batch->asked_memory = MAX(batch->asked_memory, job->spec.memory);
    batch->peak_memory =
        MAX(batch->peak_memory, was_killed ? job->spec.memory : job->latest.peak_memory);
}

/* A job that did not succeed may have ended before its peak. */
void learning_note_end(const struct job *job)
{
    if (!job->latest.peak_memory)
        return;
    note_in_batch(job);
    const int64_t subject = resources_subject_of(job);
    if (job_state(job) != STATE_SUCCEEDED || subject == NO_SUBJECT ||
        (job->batch && !job->spec.memory))
        return;
    struct peaks peaks = store_peaks(engine->store, subject);
    peaks_add(&peaks, job->latest.peak_memory);
    store_peaks_save(engine->store, subject, &peaks, job->latest.finished_at);
    learning_refigure(subject);
}
