/* The changes are made to a copy, which is checked much as a new job is. Nothing is stored until it
 * has passed. */
#include "daemon/engine/job_edit.h"

#include "common/clock.h"
#include "daemon/engine/ahead.h"
#include "daemon/engine/amend.h"
#include "daemon/engine/batches.h"
#include "daemon/engine/ceilings.h"
#include "daemon/engine/delays.h"
#include "daemon/engine/dependencies.h"
#include "daemon/engine/jobs.h"
#include "daemon/engine/links.h"
#include "daemon/engine/notices.h"
#include "daemon/engine/parents.h"
#include "daemon/engine/submit.h"
#include "daemon/engine/uploads.h"
#include "daemon/engine/users.h"
#include "daemon/engine/workers.h"
#include "daemon/store/batches.h"
#include "daemon/store/keyed_members.h"

struct edit {
    const struct job *job;
    const struct job_changes *changes;
    int64_t actor;
    struct hosted_pool *pool; /* the one that it is to be in */
    struct job copy;
    struct edge_list edges; /* all that it is to have, if they change */
};

static void edit_free(struct edit *edit)
{
    job_free(&edit->copy);
    edge_list_free(&edit->edges);
}

static bool touches(const struct edit *edit, enum job_field field)
{
    return job_changes_touch(edit->changes, field);
}

static bool touches_edges(const struct edit *edit)
{
    return touches(edit, JOB_AFTER) || touches(edit, JOB_AFTER_ANY);
}

static bool moves(const struct edit *edit)
{
    return edit->pool != pools_of_job(edit->job);
}

static bool find_pool(struct edit *edit, struct error *error)
{
    const struct job_spec *set = &edit->changes->set;
    const char *name = field_given(set, JOB_POOL) ? set->pool.data
                       : touches(edit, JOB_POOL)  ? DEFAULT_POOL
                                                  : edit->job->spec.pool.data;
    edit->pool = pools_require(name, error);
    if (!edit->pool || job_state(edit->job) == STATE_RUNNING)
        return edit->pool != NULL;
    return moves(edit) ? amend_check_pool(name, edit->job->uid, set, error) &&
                             ceilings_check_room(edit->actor, edit->pool, error)
                       : submit_check_pool(edit->pool, set, error);
}

/* A job loses its priority in a pool that has none. */
static bool make_copy(struct edit *edit)
{
    struct job *copy = &edit->copy;
    struct job_spec own = {0};
    if (!store_job_load(engine->store, edit->job->id, copy))
        return false;
    if (touches(edit, JOB_ENV))
        store_job_load_blobs(engine->store, copy);
    fields_default(&job_fields, &own);
    struct job_spec defaults = own;
    pool_settings_fill_job(&edit->pool->settings, &defaults);
    job_changes_apply(edit->changes, &defaults, &copy->spec);
    fields_free(&job_fields, &own);
    if (moves(edit) && edit->pool->settings.queue != QUEUE_PRIORITY)
        copy->spec.priority = 0;
    if (job_state(copy) != STATE_RUNNING || field_given(edit->changes->unset, JOB_TIMEOUT))
        ceilings_lower(edit->pool, copy);
    if (touches(edit, JOB_CWD) && !users_run_as(edit->pool, copy)->length)
        job_spec_directory(&copy->spec, users_home(copy->uid), &copy->spec.cwd);
    return true;
}

static bool check_ceilings(const struct edit *edit, struct error *error)
{
    const struct job_spec *set = &edit->changes->set;
    const struct job_spec *spec = &edit->copy.spec;
    if (!ceilings_check(edit->actor, edit->pool, set, error) ||
        !users_check_grace(edit->actor, edit->pool, set, error))
        return false;
    return ((!field_given(set, JOB_TIMEOUT) || set->timeout == spec->timeout) &&
            (!field_given(set, JOB_MAX_OUTPUT) || set->max_output == spec->max_output) &&
            (!field_given(set, JOB_LEFTOVERS) || set->leftovers == spec->leftovers)) ||
           error_set(error, ERROR_REJECTED,
                     "each start lowers a job of %s to the ceilings of pool %s; its timeout can "
                     "be raised once it runs",
                     users_name(edit->job->uid), edit->pool->name);
}

static bool check_key(const struct edit *edit, struct error *error)
{
    const struct job *job = edit->job;
    const char *key = buffer_text(&edit->changes->set.key);
    const long long holder = *key ? store_job_by_key(engine->store, job->uid, key) : 0;
    if (holder && holder != job->id)
        return error_set(error, ERROR_INVALID, "key: \"%s\" belongs to job %lld", key, holder);
    return (!touches(edit, JOB_KEY) && !touches(edit, JOB_BATCH)) ||
           !store_keyed_next_batch(engine->store, job->id, 0) ||
           error_set(error, ERROR_REJECTED,
                     "its key has made it a member of another batch too, so its key and its batch "
                     "must stay");
}

static bool has_new_upload(const struct edit *edit)
{
    return !buffer_equal(&edit->job->spec.upload, &edit->copy.spec.upload);
}

static bool check_input(const struct edit *edit, struct error *error)
{
    const struct job_spec *spec = &edit->copy.spec;
    const struct upload_path path = uploads_path(edit->job->uid, buffer_text(&spec->upload));
    return (!touches(edit, JOB_STDIN) || engine_has_disk(error)) &&
           (!spec->upload.length || !has_new_upload(edit) || uploads_check_free(&path, error));
}

/* Leaves the copy's batch at 0 if that is yet to be opened. */
static bool find_batch(struct edit *edit, struct error *error)
{
    struct job *copy = &edit->copy;
    const char *name = buffer_text(&copy->spec.batch);
    copy->batch = touches(edit, JOB_BATCH) ? 0 : copy->batch;
    if (!*name)
        return true;
    if (!batches_find(copy->uid, name, &copy->batch, error))
        return false;
    if (!copy->batch)
        return batches_check_room(copy->uid, error);
    return copy->batch == edit->job->batch ||
           !batches_is_halted(store_batch(engine->store, copy->batch)) ||
           error_set(error, ERROR_REJECTED, "batch %s is halted", name);
}

static bool has_parent(const struct edge_list *edges, size_t count, int64_t parent)
{
    for (size_t i = 0; i < count; i++)
        if (edges->items[i].parent == parent)
            return true;
    return false;
}

/* Edges of the kind that does not change stay as they are, unless a new one has their parent. */
static void keep_other_edges(struct edit *edit)
{
    const size_t fresh = edit->edges.count;
    struct edge_list old = {0};
    store_edges_to(engine->store, edit->job->id, ~0U, SIZE_MAX, &old);
    for (const struct edge *edge = old.items; edge < old.items + old.count; edge++)
        if (!touches(edit, edge->any ? JOB_AFTER_ANY : JOB_AFTER) &&
            !has_parent(&edit->edges, fresh, edge->parent))
            edge_list_add(&edit->edges, *edge);
    edge_list_free(&old);
}

/* Every edge leads to an earlier job, which is why there can be no cycle. */
static bool find_edges(struct edit *edit, struct error *error)
{
    struct job child = {.id = edit->job->id, .uid = edit->job->uid, .spec = edit->changes->set};
    struct parents parents __attribute__((cleanup(parents_free))) = {0};
    if (parents_are_many(&child.spec))
        return error_set(error, ERROR_TOO_LARGE,
                         "the limit is %d new dependencies; depend on a batch instead",
                         PARENTS_AT_ONCE);
    if (store_unlinked_has(engine->store, child.id))
        return error_set(error, ERROR_REJECTED, "its dependencies are still being stored");
    if (!parents_resolve(&parents, &child, (struct siblings){0}, error))
        return false;
    for (size_t i = 0; i < parents.edges.count; i++) {
        if (parents.edges.items[i].parent >= child.id)
            return error_set(error, ERROR_INVALID,
                             "it can depend only on earlier jobs; `poolctl again` makes a copy "
                             "that can depend on job %lld",
                             (long long)parents.edges.items[i].parent);
        edge_list_add(&edit->edges, parents.edges.items[i]);
    }
    parents_judge(edit->edges.items, edit->edges.count, ANY_USER);
    keep_other_edges(edit);
    return true;
}

static bool check_copy(struct edit *edit, struct error *error)
{
    if (job_state(edit->job) == STATE_RUNNING)
        return check_ceilings(edit, error) &&
               (!touches(edit, JOB_TIMEOUT) || workers_check_adjustable(edit->job, error)) &&
               (edit->copy.spec.timeout <= edit->job->spec.timeout ||
                amend_check_later_end(edit->job, edit->actor, error));
    return job_spec_check(&edit->copy.spec, error) && check_ceilings(edit, error) &&
           amend_check_changed(&edit->copy, edit->actor, &edit->changes->set, moves(edit), error) &&
           check_key(edit, error) && check_input(edit, error) && find_batch(edit, error) &&
           (!touches_edges(edit) || find_edges(edit, error));
}

static void store_input(struct edit *edit)
{
    struct job *copy = &edit->copy;
    struct job_blobs *blobs = &copy->blobs;
    blobs->base_env = touches(edit, JOB_BASE_ENV) ? 0 : blobs->base_env;
    blobs->env = touches(edit, JOB_ENV) ? 0 : blobs->env;
    blobs->input = touches(edit, JOB_STDIN) || copy->spec.upload.length ? 0 : blobs->input;
    store_job_put_blobs(engine->store, &copy->spec, blobs);
    if (has_new_upload(edit)) {
        uploads_release(edit->job);
        uploads_claim(copy);
    }
}

static void store_edges(struct edit *edit)
{
    struct job *copy = &edit->copy;
    store_edges_remove(engine->store, copy->id, INT32_MAX);
    copy->pending_edges = copy->broken_edges = 0;
    for (size_t i = 0; i < edit->edges.count; i++)
        job_count_edge(copy, edit->edges.items[i].status, 1);
    links_add(&edit->edges);
}

static void set_due_time(struct job *copy)
{
    copy->due_at = copy->due_boot = 0;
    buffer_free(&copy->latest.reason); /* which may tell when its retry is due */
    delays_set_from_spec(copy, clock_wall_ms());
}

/* Its pool's notices were its old batch's. As at a submit, they go to its batch, or else to it. */
static void pass_notices_on(struct edit *edit)
{
    struct job *copy = &edit->copy;
    const struct batch *old = store_batch(engine->store, edit->job->batch);
    if (!old || !old->took_defaults || notice_spec_of_job(&copy->spec).given)
        return;
    if (copy->batch) {
        batches_inherit_notices(copy->batch, &edit->pool->settings);
        return;
    }
    const struct notice_spec notices =
        notice_spec_inherit(&(const struct notice_spec){0}, &edit->pool->settings, false);
    struct job_spec borrowed = {0};
    notice_spec_put_in_job(&notices, &borrowed);
    fields_overlay(&job_fields, &copy->spec, &borrowed);
}

/* It may have been all that its old batch was waiting for. */
static void leave_batch(const struct job *old, int64_t joined)
{
    dependencies_review_batch(old->batch);
    dependencies_review_batch(joined);
    const struct batch *batch = store_batch(engine->store, old->batch);
    if (batch && batches_unfinished(batch) == 0 &&
        batch->counts[STATE_SUCCEEDED] + batches_unsuccessful(batch) > 0)
        notices_tell_batch(old);
}

static void carry_out(struct edit *edit, struct job *job)
{
    struct job *copy = &edit->copy;
    const bool delays = touches(edit, JOB_DELAY) || touches(edit, JOB_AT);
    const bool in_place = !moves(edit) && !delays && !touches_edges(edit) &&
                          !touches(edit, JOB_HOLD) && !touches(edit, JOB_BATCH);
    store_input(edit);
    if (touches_edges(edit))
        store_edges(edit);
    if (delays)
        set_due_time(copy);
    batches_open_for(copy, clock_wall_ms());
    if (copy->batch != job->batch)
        pass_notices_on(edit);
    ahead_forget(pools_of_job(job), job->id);
    jobs_apply(job, in_place ? EVENT_SET_IN_PLACE : EVENT_SET,
               &(struct event_details){.edited = copy});
    if (copy->batch != job->batch)
        leave_batch(copy, job->batch);
}

bool job_edit(struct job *job, int64_t actor, const struct job_changes *changes,
              struct error *error)
{
    struct edit edit __attribute__((cleanup(edit_free))) = {job, changes, .actor = actor};
    if (!find_pool(&edit, error) || !make_copy(&edit) || !check_copy(&edit, error))
        return error_prefix(error, "job %lld: ", (long long)job->id);
    carry_out(&edit, job);
    return true;
}
