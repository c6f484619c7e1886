#include "daemon/engine/links.h"

#include <sys/param.h>

#include "common/fault.h"
#include "daemon/engine/context.h"
#include "daemon/engine/jobs.h"
#include "daemon/engine/parents.h"
#include "daemon/engine/task.h"

/* Few, since marking a parent as watched rewrites its row, which may have megabytes. */
#define LINKS_AT_ONCE 8
#define REMOVALS_AT_ONCE 256

/* False if some are left unlinked. */
static bool link_for_a_slice(const struct edge_list *edges)
{
    const uint64_t deadline = task_deadline();
    size_t done = 0;
    while (done < edges->count && (done == 0 || uv_hrtime() < deadline)) {
        const size_t count = MIN(edges->count - done, LINKS_AT_ONCE);
        store_edges_add(engine->store, &edges->items[done], count);
        done += count;
    }
    if (done < edges->count)
        store_unlinked_add(engine->store, &edges->items[done], edges->count - done);
    return done == edges->count;
}

static void count_edges(struct job *job, const struct edge_list *edges, int64_t change)
{
    for (size_t i = 0; i < edges->count; i++)
        job_count_edge(job, edges->items[i].status, change);
}

/* The child is loaded only if a parent has changed since the submit, since it may be large. */
static bool link_next(UNUSED struct task *task)
{
    struct edge_list edges = {0};
    struct job change = {0};
    if (!store_unlinked_take(engine->store, &edges)) {
        edge_list_free(&edges);
        return false;
    }
    count_edges(&change, &edges, -1);
    parents_judge(edges.items, edges.count, ANY_USER);
    count_edges(&change, &edges, 1);
    link_for_a_slice(&edges);
    AUTO_JOB struct job child = {0};
    if ((change.pending_edges || change.broken_edges) &&
        store_job_load(engine->store, edges.items[0].child, &child)) {
        child.pending_edges += change.pending_edges;
        child.broken_edges += change.broken_edges;
        jobs_apply(&child, EVENT_DEPENDENCY, NULL);
    }
    edge_list_free(&edges);
    fault_point("edges-linked");
    return true;
}

/* True once all are gone. */
static bool remove_some(int64_t child)
{
    return store_edges_remove(engine->store, child, REMOVALS_AT_ONCE) < REMOVALS_AT_ONCE;
}

static bool remove_next(UNUSED struct task *task)
{
    const int64_t child = store_edge_removal_first(engine->store);
    if (!child)
        return false;
    if (remove_some(child))
        store_edge_removal_end(engine->store, child);
    fault_point("edges-removed");
    return true;
}

static struct task adding = {.step = link_next}, removing = {.step = remove_next};

void links_add(const struct edge_list *edges)
{
    if (edges->count > 0 && !link_for_a_slice(edges))
        task_start(&adding);
}

void links_remove(const struct job *job)
{
    if (!job_has_edges(job) || remove_some(job->id))
        return;
    store_edge_removal_begin(engine->store, job->id);
    task_start(&removing);
}

void links_resume(void)
{
    task_start(&adding);
    task_start(&removing);
}

bool links_are_being_added(void)
{
    return adding.active;
}

bool links_are_being_removed(void)
{
    return removing.active;
}
