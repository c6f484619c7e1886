/* A selector's `match`: a pattern, as the shell has them, for a job's name or command. */
#pragma once

#include "common/job_fields.h"
#include "daemon/store/store.h"

/* The command is its line and its words, unquoted, with a blank between each two. */
bool match_job(const char *pattern, const struct job_spec *spec);
/* Gives SQL the same as match_job(pattern, name, command, args, argv). For the store's own files.
 */
void match_register(struct store *store);
