#include "daemon/engine/parents.h"

#include <stdlib.h>
#include <sys/param.h>

#include "common/limits.h"
#include "common/refs.h"
#include "daemon/engine/batches.h"
#include "daemon/engine/job_ids.h"
#include "daemon/engine/task.h"
#include "daemon/engine/users.h"

#define BLOCK_MOST 4096
#define BLOCK_FACTOR 16

static LIST_HEAD(, parents) listed;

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

bool parents_check_form(const struct job_spec *spec, size_t siblings, struct error *error)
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

static bool add_ref(int64_t uid, struct siblings siblings, struct edge edge, const char *word,
                    struct edge_list *edges, struct error *error)
{
    struct ref ref = ref_parse(word);
    if (!check_ref(&ref, siblings.count, word, error))
        return false;
    if (ref.kind == REF_INDEX)
        ref.first = ref.last = siblings.ids[ref.first];
    if (ref.kind == REF_INDEX && !ref.first)
        return true;
    if (ref.kind == REF_BATCH)
        ref.first = ref.last = -batches_require(uid, ref.name, error);
    return (ref.kind != REF_BATCH || ref.first) &&
           add_ids(edges, edge, &ref, siblings.checked, error);
}

static int compare_parents(const void *a, const void *b)
{
    const struct edge *left = a, *right = b;
    return (left->parent > right->parent) - (left->parent < right->parent);
}

static int compare_keys(const void *a, const void *b)
{
    const int64_t *left = a, *right = b;
    return (*left > *right) - (*left < *right);
}

/* Of two edges to one parent the stricter stays. Plain numbers sort quicker than edges. */
static void drop_repeats(struct edge_list *edges)
{
    AUTO_FREE int64_t *keys = xcalloc(edges->count, sizeof(*keys));
    for (size_t i = 0; i < edges->count; i++)
        keys[i] = 2 * edges->items[i].parent + edges->items[i].any;
    qsort(keys, edges->count, sizeof(*keys), compare_keys);
    size_t kept = 0;
    for (size_t i = 0; i < edges->count; i++) {
        if (i > 0 && keys[i] >> 1 == keys[i - 1] >> 1)
            continue;
        edges->items[kept].parent = keys[i] >> 1;
        edges->items[kept++].any = keys[i] & 1;
    }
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

/* A run is read in one query. */
static size_t judge_run(struct edge *edges, size_t run, int64_t uid)
{
    enum job_state states[PARENTS_AT_ONCE];
    if (edges->parent < 0) {
        edges->status = edge_status_for(store_batch_standing(engine->store, -edges->parent),
                                        edges->any, edges->child);
        return 1;
    }
    const size_t found = store_job_states(engine->store, edges->parent, run, uid, states);
    for (size_t i = 0; i < found; i++)
        edges[i].status = edge_status_for(standing_of_job(states[i]), edges[i].any, edges[i].child);
    return found;
}

size_t parents_judge(struct edge *edges, size_t count, int64_t uid)
{
    for (size_t i = 0, run; i < count; i += run) {
        run = run_length(&edges[i], MIN(count - i, PARENTS_AT_ONCE));
        const size_t found = judge_run(&edges[i], run, uid);
        if (found < run)
            return i + found;
    }
    return count;
}

bool parents_are_many(const struct job_spec *spec)
{
    int64_t named = 0;
    for (int any = 0; any <= 1; any++) {
        WORDS_FOREACH (word, any ? &spec->after_any : &spec->after) {
            const struct ref ref = ref_parse(word);
            named += ref.kind == REF_IDS ? ref.last - ref.first + 1 : 1;
            if (named > PARENTS_AT_ONCE)
                return true;
        }
    }
    return false;
}

static bool list_edges(const struct job_spec *spec, int64_t uid, struct siblings siblings,
                       struct edge_list *edges, struct error *error)
{
    for (int any = 0; any <= 1; any++) {
        const struct edge edge = {.child = job_ids_last() + 1, .any = any};
        WORDS_FOREACH (word, any ? &spec->after_any : &spec->after)
            if (!add_ref(uid, siblings, edge, word, edges, error))
                return error_prefix(error, any ? "after_any: " : "after: ");
    }
    if (edges->count > 1)
        drop_repeats(edges);
    return true;
}

static bool judge_next(struct parents *parents, int64_t uid)
{
    struct edge *edges = &parents->edges.items[parents->judged];
    const size_t count = MIN(parents->edges.count - parents->judged, PARENTS_AT_ONCE);
    const size_t found = parents_judge(edges, count, users_scope(uid));
    parents->judged += found;
    return found == count ||
           error_set(&parents->error, ERROR_NOT_FOUND, "%s: there is no job %lld",
                     edges[found].any ? "after_any" : "after", (long long)edges[found].parent);
}

static bool has_more(const struct parents *parents)
{
    return !parents->failed && parents->judged < parents->edges.count;
}

bool parents_look_up(struct parents *parents, const struct job_spec *spec, int64_t uid,
                     struct siblings siblings)
{
    if (!parents->listed) {
        LIST_INSERT_HEAD(&listed, parents, link);
        parents->listed = true;
        parents->failed = !list_edges(spec, uid, siblings, &parents->edges, &parents->error);
    }
    if (has_more(parents))
        parents->failed = !judge_next(parents, uid);
    return has_more(parents);
}

/* An earlier verdict on a batch is not kept true, and was for another id, so it is made again. */
bool parents_resolve(struct parents *parents, struct job *job, struct siblings siblings,
                     struct error *error)
{
    const bool earlier = parents->listed;
    while (parents_look_up(parents, &job->spec, job->uid, siblings))
        continue;
    if (parents->failed) {
        *error = parents->error;
        return false;
    }
    for (size_t i = 0; i < parents->edges.count; i++) {
        struct edge *edge = &parents->edges.items[i];
        edge->child = job->id;
        if (earlier && edge->parent < 0)
            parents_judge(edge, 1, ANY_USER);
        job_count_edge(job, edge->status, 1);
    }
    return true;
}

void parents_free(struct parents *parents)
{
    if (parents->listed)
        LIST_REMOVE(parents, link);
    edge_list_free(&parents->edges);
    parents->judged = 0;
    parents->listed = parents->failed = false;
}

/* NULL if there is none. */
static struct edge *judged_edge(const struct parents *parents, int64_t parent)
{
    return parents->judged ? bsearch(&(struct edge){.parent = parent}, parents->edges.items,
                                     parents->judged, sizeof(struct edge), compare_parents)
                           : NULL;
}

void parents_note_change(const struct job *job)
{
    const struct parents *parents;
    LIST_FOREACH (parents, &listed, link) {
        struct edge *edge = judged_edge(parents, job->id);
        if (edge)
            edge->status = edge_status_for(standing_of_job(job_state(job)), edge->any, edge->child);
    }
}

/* It is looked up again, and then missed. */
void parents_note_pruned(int64_t id)
{
    struct parents *parents;
    LIST_FOREACH (parents, &listed, link) {
        const struct edge *edge = judged_edge(parents, id);
        if (edge)
            parents->judged = (size_t)(edge - parents->edges.items);
    }
}
