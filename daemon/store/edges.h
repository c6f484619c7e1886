/* The dependency graph. */
#pragma once

#include <stddef.h>

#include "daemon/core/dependency.h"
#include "daemon/store/store.h"

struct edge {
    int64_t parent; /* a job's id, or a batch's negated */
    int64_t child;
    bool any;
    enum edge_status status;
};

/* Zeroed is empty. */
struct edge_list {
    struct edge *items;
    size_t count, capacity;
    int64_t named; /* how many the submitter named, also those that are not in `items` */
};

void edge_list_add(struct edge_list *list, struct edge edge);
void edge_list_free(struct edge_list *list);

/* The edges of one child. Also marks the parents as watched. */
void store_edges_add(struct store *store, const struct edge *edges, size_t count);
/* Deletes up to `most` edges of a child, and returns how many. */
int64_t store_edges_remove(struct store *store, int64_t child, int64_t most);
void store_edge_set(struct store *store, const struct edge *edge, enum edge_status status);
/* Each appends to the list, until it has `most`. The first finds edges like `pattern` but for the
 * child. */
void store_edges_from(struct store *store, const struct edge *pattern, struct child_span span,
                      size_t most, struct edge_list *list);
/* `statuses` has a bit for each status that is wanted. It finds unlinked edges too. */
void store_edges_to(struct store *store, int64_t child, unsigned statuses, size_t most,
                    struct edge_list *list);
/* The child's edges whose parents are unsettled. */
void store_edges_unsettled(struct store *store, int64_t child, size_t most, struct edge_list *list);
/* The lowest job that is gone, of those to which the child has such an edge; 0 if none. */
int64_t store_first_pruned_parent(struct store *store, int64_t child, enum edge_status status);
/* The highest id of an unfinished job that depends on the parent; 0 if none. */
int64_t store_last_unfinished_child(struct store *store, int64_t parent);

/* The parents whose change has yet to reach their children. It is stored with that change, so a
 * cascade that a crash cuts short goes on. */
void store_unsettled_add(struct store *store, int64_t parent);
void store_unsettled_remove(struct store *store, int64_t parent);
/* 0 if there is none. */
int64_t store_unsettled_first(struct store *store);

/* Edges of one child that are yet to be added, in order of parent. They are stored many to a row,
 * which is fast, but they cannot be found by their parents. */
void store_unlinked_add(struct store *store, const struct edge *edges, size_t count);
/* Moves the first few of some child to the list, which is empty. False if there are none. */
bool store_unlinked_take(struct store *store, struct edge_list *list);
bool store_unlinked_has(struct store *store, int64_t child);

/* The pruned jobs whose edges are yet to be deleted. */
void store_edge_removal_begin(struct store *store, int64_t child);
void store_edge_removal_end(struct store *store, int64_t child);
/* 0 if there is none. */
int64_t store_edge_removal_first(struct store *store);
