#include "daemon/engine/dependencies.h"

#include <stdlib.h>

#include "common/limits.h"
#include "common/refs.h"
#include "daemon/engine/batches.h"
#include "daemon/engine/jobs.h"
#include "daemon/engine/task.h"
#include "daemon/engine/users.h"
#include "daemon/engine/watch.h"
#include "daemon/store/keyed_members.h"

#define EDGES_A_STEP 64
#define BLOCK_MOST 4096
#define BLOCK_FACTOR 16

/* False if the parent is gone: it was pruned, or never was. */
static bool standing_of(int64_t parent, struct standing *standing)
{
    enum job_state state = STATE_WAITING;
    const bool found = parent < 0 || store_job_state(engine->store, parent, ANY_USER, &state);
    *standing = parent < 0 ? store_batch_standing(engine->store, -parent) : standing_of_job(state);
    return found;
}

static void count_edge(struct job *job, enum edge_status status, int64_t change)
{
    job->pending_edges += status == EDGE_PENDING ? change : 0;
    job->broken_edges += status == EDGE_BROKEN ? change : 0;
}

/* The size of the largest aligned block of ids that begins at `first` and ends by `last`. */
static int64_t block_at(int64_t first, int64_t last)
{
    int64_t size = BLOCK_MOST;
    while (size > 1 && (first % size != 0 || size - 1 > last - first))
        size /= BLOCK_FACTOR;
    return size;
}

/* A check leaves out the blocks that it has seen, so ranges that overlap cost little more than one.
 */
static bool add_ids(struct edge_list *edges, struct edge edge, const struct ref *ref,
                    struct ordered_set *checked, struct error *error)
{
    if (ref->last - ref->first >= LIMIT_DEPENDENCIES - edges->named)
        return error_set(error, ERROR_TOO_LARGE,
                         "the limit is %d direct dependencies; depend on a batch instead",
                         LIMIT_DEPENDENCIES);
    edges->named += ref->last - ref->first + 1;
    for (int64_t first = ref->first, size; first <= ref->last; first += size) {
        size = block_at(first, ref->last);
        if (checked && size > 1 && !ordered_set_add(checked, (struct set_entry){size, first}))
            continue;
        for (edge.parent = first; edge.parent < first + size; edge.parent++)
            edge_list_add(edges, edge);
    }
    return true;
}

static bool check_ref(const struct ref *ref, size_t siblings, const char *word, struct error *error)
{
    if (ref->kind == REF_NAME)
        return error_set(error, ERROR_INVALID, "\"%.80s\" is not a job's id, a range or @batch",
                         word);
    return ref->kind != REF_INDEX || (size_t)ref->first < siblings ||
           error_set(error, ERROR_INVALID, "\"%.80s\" is not an earlier job of this request", word);
}

bool dependencies_check_form(const struct job_spec *spec, size_t siblings, struct error *error)
{
    for (int any = 0; any <= 1; any++) {
        WORDS_FOREACH (word, any ? &spec->after_any : &spec->after) {
            const struct ref ref = ref_parse(word);
            if (!check_ref(&ref, siblings, word, error))
                return error_prefix(error, any ? "after_any: " : "after: ");
        }
    }
    return true;
}

static bool add_ref(const struct job *job, struct siblings siblings, struct edge edge,
                    const char *word, struct edge_list *edges, struct error *error)
{
    struct ref ref = ref_parse(word);
    if (!check_ref(&ref, siblings.count, word, error))
        return false;
    if (ref.kind == REF_INDEX)
        ref.first = ref.last = siblings.ids[ref.first];
    if (ref.kind == REF_INDEX && !ref.first)
        return true;
    if (ref.kind == REF_BATCH)
        ref.first = ref.last = -batches_require(job->uid, ref.name, error);
    return (ref.kind != REF_BATCH || ref.first) &&
           add_ids(edges, edge, &ref, siblings.checked, error);
}

static int compare_edges(const void *a, const void *b)
{
    const struct edge *left = a, *right = b;
    return left->parent != right->parent
               ? (left->parent > right->parent) - (left->parent < right->parent)
               : left->any - right->any;
}

/* Of two edges to one parent the stricter stays. */
static void drop_repeats(struct edge_list *edges)
{
    qsort(edges->items, edges->count, sizeof(*edges->items), compare_edges);
    size_t kept = 0;
    for (size_t i = 0; i < edges->count; i++)
        if (kept == 0 || edges->items[i].parent != edges->items[kept - 1].parent)
            edges->items[kept++] = edges->items[i];
    edges->count = kept;
}

/* How many of the edges go to jobs with consecutive ids; 1 for a batch. */
static size_t run_length(const struct edge *edges, size_t most)
{
    size_t run = 1;
    while (run < most && edges->parent >= 0 && edges[run].parent == edges[run - 1].parent + 1)
        run++;
    return run;
}

/* A run is read in one query, since all of a job's edges are judged within one turn. */
static bool judge_run(struct job *job, struct edge *edges, size_t run, struct error *error)
{
    AUTO_FREE enum job_state *states = xcalloc(run, sizeof(*states));
    const bool of_batch = edges->parent < 0;
    const size_t found = of_batch ? 1
                                  : store_job_states(engine->store, edges->parent, run,
                                                     users_scope(job->uid), states);
    if (found < run)
        return error_set(error, ERROR_NOT_FOUND, "%s: there is no job %lld",
                         edges[found].any ? "after_any" : "after", (long long)edges[found].parent);
    for (size_t i = 0; i < run; i++) {
        const struct standing standing = of_batch
                                             ? store_batch_standing(engine->store, -edges->parent)
                                             : standing_of_job(states[i]);
        edges[i].status = edge_status_for(standing, edges[i].any, job->id);
        count_edge(job, edges[i].status, 1);
    }
    return true;
}

bool dependencies_resolve(struct job *job, struct siblings siblings, struct edge_list *edges,
                          struct error *error)
{
    for (int any = 0; any <= 1; any++)
        WORDS_FOREACH (word, any ? &job->spec.after_any : &job->spec.after)
            if (!add_ref(job, siblings, (struct edge){.child = job->id, .any = any}, word, edges,
                         error))
                return error_prefix(error, any ? "after_any: " : "after: ");
    if (edges->count > 1)
        drop_repeats(edges);
    for (size_t i = 0, run; i < edges->count; i += run) {
        run = run_length(&edges->items[i], edges->count - i);
        if (!judge_run(job, &edges->items[i], run, error))
            return false;
    }
    return true;
}

static void set_edge(const struct edge *edge, struct standing parent, struct job *child)
{
    const enum edge_status status = edge_status_for(parent, edge->any, edge->child);
    if (status == edge->status)
        return;
    store_edge_set(engine->store, edge, status);
    count_edge(child, edge->status, -1);
    count_edge(child, status, 1);
}

void dependencies_refresh(struct job *job)
{
    struct edge_list edges = {0};
    store_edges_to(engine->store, job->id, ~0U, SIZE_MAX, &edges);
    for (size_t i = 0; i < edges.count; i++) {
        struct standing standing;
        if (standing_of(edges.items[i].parent, &standing))
            set_edge(&edges.items[i], standing, job);
    }
    edge_list_free(&edges);
}

int64_t dependencies_pruned_failure(int64_t id)
{
    struct edge_list edges = {0};
    store_edges_to(engine->store, id, 1U << EDGE_BROKEN, SIZE_MAX, &edges);
    int64_t pruned = 0;
    for (size_t i = 0; i < edges.count && !pruned; i++) {
        struct standing standing;
        if (!standing_of(edges.items[i].parent, &standing))
            pruned = edges.items[i].parent;
    }
    edge_list_free(&edges);
    return pruned;
}

/* The index is ordered so that only the edges that are wrong are read. */
static void find_wrong_edges(int64_t parent, struct standing standing, struct edge_list *edges)
{
    for (int any = 0; any <= 1; any++) {
        for (enum edge_status status = 0; status < EDGE_STATUS_COUNT; status++) {
            const struct edge pattern = {.parent = parent, .any = any, .status = status};
            const struct child_span right = edge_span_for(standing, any, status);
            store_edges_from(engine->store, &pattern, (struct child_span){0, right.above},
                             EDGES_A_STEP, edges);
            store_edges_from(engine->store, &pattern, (struct child_span){right.up_to, NO_JOB},
                             EDGES_A_STEP, edges);
        }
    }
}

static void update_child(const struct edge *edge, struct standing parent)
{
    AUTO_JOB struct job child = {0};
    if (!store_job_load(engine->store, edge->child, &child))
        return;
    set_edge(edge, parent, &child);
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

static void on_job_changed(UNUSED struct watch *watch, const struct job *job, enum job_state from)
{
    if (state_is_final(from) == state_is_final(job_state(job)))
        return;
    arrivals += state_is_final(from) && job_has_edges(job);
    if (from == STATE_NEW)
        return;
    if (job->watched)
        unsettle(job->id);
    const struct batch *batch = store_batch(engine->store, job->batch);
    if (batch && batch->watched)
        unsettle(-job->batch);
    for (int64_t id = 0;
         job->spec.key.length && (id = store_keyed_next_batch(engine->store, job->id, id));)
        unsettle(-id);
}

void dependencies_resume(void)
{
    static struct watch ends = {.changed = on_job_changed};
    watch_add(&ends);
    task_start(&settling);
}

bool dependencies_are_settling(void)
{
    return settling.active;
}

bool dependencies_are_applying(void)
{
    return task_current() == settling.serial;
}

int64_t dependencies_arrivals(void)
{
    return arrivals;
}
