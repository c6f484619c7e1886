/* The parents of a job that is being submitted: which they are, and how each stands.
 *
 * Looking up many takes several turns. What has been found is kept true meanwhile, so the job is
 * admitted just as if all had been looked up at that moment. */
#pragma once

#include <sys/queue.h>

#include "daemon/core/ordered_set.h"
#include "daemon/store/edges.h"
#include "daemon/store/jobs.h"

/* So many are looked up in about a millisecond, however large the jobs are. */
#define PARENTS_AT_ONCE 512

/* The jobs of a bulk request so far, for references by index. An id of 0 is yet to be given. */
struct siblings {
    const int64_t *ids;
    size_t count;
    struct ordered_set *checked; /* only in a check: the blocks of ids that were looked up */
};

/* Zeroed is fresh. */
struct parents {
    LIST_ENTRY(parents) link;
    struct edge_list edges; /* in order of parent */
    size_t judged;          /* so many of them have their status */
    bool listed, failed;
    struct error error;
};

/* Whether each reference is well formed, for a job with so many before it in its request. */
bool parents_check_form(const struct job_spec *spec, size_t siblings, struct error *error);
/* Whether they are too many to look up within a request. */
bool parents_are_many(const struct job_spec *spec);
/* A task's step, which is true while there is more. An error is left to parents_resolve(). */
bool parents_look_up(struct parents *parents, const struct job_spec *spec, int64_t uid,
                     struct siblings siblings);
/* Looks up those that are left, makes the edges those of this new job, and counts them in it. */
bool parents_resolve(struct parents *parents, struct job *job, struct siblings siblings,
                     struct error *error);
/* Leaves it fresh. */
void parents_free(struct parents *parents);

/* Sets the status of each edge by how its parent stands now. Returns how many come before the first
 * whose parent is gone, or is not this user's; `uid` may be ANY_USER. */
size_t parents_judge(struct edge *edges, size_t count, int64_t uid);

/* To be called when a job becomes final or unfinished, and when it is pruned. */
void parents_note_change(const struct job *job);
void parents_note_pruned(int64_t id);
