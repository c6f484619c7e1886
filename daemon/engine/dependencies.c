#include "daemon/engine/dependencies.h"

#include "daemon/engine/batches.h"
#include "daemon/engine/jobs.h"
#include "daemon/engine/links.h"
#include "daemon/engine/parents.h"
#include "daemon/engine/task.h"
#include "daemon/engine/watch.h"
#include "daemon/store/keyed_members.h"

#define EDGES_A_STEP 64
#define REFRESHED_MOST 512

/* False if the parent is gone: it was pruned, or never was. */
static bool standing_of(int64_t parent, struct standing *standing)
{
    enum job_state state = STATE_WAITING;
    const bool found = parent < 0 || store_job_state(engine->store, parent, ANY_USER, &state);
    *standing = parent < 0 ? store_batch_standing(engine->store, -parent) : standing_of_job(state);
    return found;
}

static void set_edge(const struct edge *edge, struct standing parent, struct job *child)
{
    const enum edge_status status = edge_status_for(parent, edge->any, edge->child);
    if (status == edge->status ||
        (edge->status == EDGE_BROKEN && edge->child <= parent.broken_up_to))
        return;
    store_edge_set(engine->store, edge, status);
    job_count_edge(child, edge->status, -1);
    job_count_edge(child, status, 1);
}

bool dependencies_can_refresh(const struct job *job)
{
    if (!job_has_edges(job) || !dependencies_are_settling())
        return true;
    struct edge_list edges = {0};
    store_edges_unsettled(engine->store, job->id, REFRESHED_MOST + 1, &edges);
    const bool few = edges.count <= REFRESHED_MOST;
    edge_list_free(&edges);
    return few && !store_unlinked_has(engine->store, job->id);
}

/* Only an edge to an unsettled parent can be out of date. */
void dependencies_refresh(struct job *job)
{
    struct edge_list edges = {0};
    if (job_has_edges(job) && dependencies_are_settling())
        store_edges_unsettled(engine->store, job->id, SIZE_MAX, &edges);
    for (size_t i = 0; i < edges.count; i++) {
        struct standing standing;
        if (standing_of(edges.items[i].parent, &standing))
            set_edge(&edges.items[i], standing, job);
    }
    edge_list_free(&edges);
}

int64_t dependencies_pruned_failure(int64_t id)
{
    return store_first_pruned_parent(engine->store, id, EDGE_BROKEN);
}

/* The index is ordered so that only the edges that are wrong are read. */
static void find_wrong_edges(int64_t parent, struct standing standing, struct edge_list *edges)
{
    for (int any = 0; any <= 1; any++) {
        for (enum edge_status status = 0; status < EDGE_STATUS_COUNT; status++) {
            const struct edge pattern = {.parent = parent, .any = any, .status = status};
            const struct child_span right = edge_span_for(standing, any, status);
            const int64_t final = status == EDGE_BROKEN ? standing.broken_up_to : 0;
            store_edges_from(engine->store, &pattern, (struct child_span){final, right.above},
                             EDGES_A_STEP, edges);
            store_edges_from(engine->store, &pattern, (struct child_span){right.up_to, NO_JOB},
                             EDGES_A_STEP, edges);
        }
    }
}

/* The edge of a pruned child is set too, or it would be found again until it is deleted. */
static void update_child(const struct edge *edge, struct standing parent)
{
    AUTO_JOB struct job child = {0};
    const bool found = store_job_load(engine->store, edge->child, &child);
    set_edge(edge, parent, &child);
    if (found)
        jobs_apply(&child, EVENT_DEPENDENCY, NULL);
}

static bool settle(UNUSED struct task *task)
{
    const int64_t parent = store_unsettled_first(engine->store);
    if (!parent)
        return false;
    /* Taken off first: a child that is a member of this batch notes it again. */
    store_unsettled_remove(engine->store, parent);
    struct standing standing;
    struct edge_list edges = {0};
    const struct batch *batch = parent < 0 ? store_batch(engine->store, -parent) : NULL;
    if ((parent > 0 || (batch && batch->watched)) && standing_of(parent, &standing))
        find_wrong_edges(parent, standing, &edges);
    size_t done = 0;
    while (done < edges.count && (done == 0 || uv_hrtime() < task_deadline()))
        update_child(&edges.items[done++], standing);
    if (done < edges.count || edges.count == EDGES_A_STEP)
        store_unsettled_add(engine->store, parent);
    edge_list_free(&edges);
    return true;
}

static struct task settling = {.step = settle};
static int64_t arrivals;

static void unsettle(int64_t parent)
{
    store_unsettled_add(engine->store, parent);
    task_start(&settling);
}

void dependencies_review_batch(int64_t id)
{
    const struct batch *batch = store_batch(engine->store, id);
    if (batch && batch->watched)
        unsettle(-id);
}

static void on_job_changed(UNUSED struct watch *watch, const struct job *job, enum job_state from)
{
    if (state_is_final(from) == state_is_final(job_state(job)))
        return;
    arrivals += state_is_final(from) && job_has_edges(job);
    if (from == STATE_NEW)
        return;
    parents_note_change(job);
    if (job->watched)
        unsettle(job->id);
    dependencies_review_batch(job->batch);
    for (int64_t id = 0;
         job->spec.key.length && (id = store_keyed_next_batch(engine->store, job->id, id));)
        unsettle(-id);
}

void dependencies_resume(void)
{
    static struct watch ends = {.changed = on_job_changed};
    watch_add(&ends);
    links_resume();
    task_start(&settling);
}

bool dependencies_are_settling(void)
{
    return settling.active || links_are_being_added();
}

bool dependencies_are_applying(void)
{
    return task_current() == settling.serial;
}

int64_t dependencies_arrivals(void)
{
    return arrivals;
}
