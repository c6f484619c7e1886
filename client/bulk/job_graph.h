/* The dependencies among the jobs of a file. */
#pragma once

#include "client/bulk/job_file.h"
#include "client/rpc/conn.h"

/* Resolves names, and reports unknown and ambiguous ones and cycles. Returns the jobs' indexes, for
 * the caller to free, in the file's order except that a job follows those it depends on. */
size_t *job_graph_sort(struct conn *conn, struct job_file *file);
/* The index of the job that an item of a list stands for; SIZE_MAX if it is not of the file. */
size_t job_graph_target(const json_t *ref);
