/* Storing a job's edges, and deleting them, over as many turns as that takes.
 *
 * Edges that do not fit in the submit's slice are stored in bulk as unlinked. They count in their
 * child already, but their parents do not know of them, so a task judges each again as it links it.
 * Another task deletes the edges that a pruned job leaves. Both go on after a restart. */
#pragma once

#include "daemon/store/edges.h"
#include "daemon/store/jobs.h"

/* The edges of one job, in order of parent. */
void links_add(const struct edge_list *edges);
/* For a job that is being deleted. */
void links_remove(const struct job *job);
/* Takes up what an earlier daemon left half done. */
void links_resume(void);
/* Whether some job has unlinked edges. Nothing may be pruned then. */
bool links_are_being_added(void);
bool links_are_being_removed(void);
