#include "daemon/engine/prune.h"

#include "daemon/engine/dependencies.h"
#include "daemon/engine/excess.h"
#include "daemon/engine/job_counts.h"
#include "daemon/engine/job_ids.h"
#include "daemon/engine/links.h"
#include "daemon/engine/log_removal.h"
#include "daemon/engine/parents.h"
#include "daemon/engine/uploads.h"
#include "daemon/engine/usage_report.h"
#include "daemon/store/batches.h"
#include "daemon/store/items.h"
#include "daemon/store/keyed_members.h"
#include "daemon/store/notices.h"
#include "daemon/store/pruned.h"

static bool has_dependants(struct pruning *pruning, const struct job *job)
{
    if (job->watched && store_last_unfinished_child(engine->store, job->id))
        return true;
    const struct batch *batch = store_batch(engine->store, job->batch);
    if (!batch || !batch->watched)
        return false;
    struct batch_dependants *seen = &pruning->seen[(size_t)job->batch % COUNT_OF(pruning->seen)];
    if (seen->batch != job->batch || seen->as_of != dependencies_arrivals())
        *seen = (struct batch_dependants){job->batch,
                                          store_last_unfinished_child(engine->store, -job->batch),
                                          dependencies_arrivals()};
    return seen->last > job->id;
}

bool prune_job(struct pruning *pruning, const struct job *job)
{
    if (has_dependants(pruning, job))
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
    if (job->id == job_ids_last())
        store_set_meta(engine->store, "last_id", job->id);
    job_counts_add(job_state(job), job->uid, -1);
    excess_count(job, -1);
    usage_keep(job->id);
    store_items_keep(engine->store, job);
    uploads_release(job);
    if (job_spec_has_notices(&job->spec))
        store_notices_forget(engine->store, (struct subject){SUBJECT_JOB, job->id});
    store_job_delete(engine->store, job);
    links_remove(job);
    parents_note_pruned(job->id);
    log_removal_add(job);
    return true;
}

bool prune_reclaim(void)
{
    return links_are_being_removed() || log_removal_is_under_way() || store_shrink(engine->store);
}
