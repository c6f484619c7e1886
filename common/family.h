/* The processes of one tree: the main one, and every descendant.
 *
 * As a subreaper we inherit orphans, so nothing escapes by setsid or a double fork, and the tree
 * has ended exactly when we have no child. The exception is strangers: children that were there
 * before the tree. */
#pragma once

#include "common/outcome.h"
#include "common/process.h"

struct family {
    pid_t main; /* 0 once it is reaped */
    struct process_list strangers;
    bool dedicated, watching;
    bool extinct;
    bool backlog; /* more children may be waiting to be reaped */
};

/* Call before the main process starts. Returns a descriptor, not to be closed, that is readable
 * when there may be something to reap; or -1 with errno set. */
int family_begin(struct family *family, bool dedicated);
/* Adds the usage of those that ended, and the status of the main process, to *outcome. */
void family_reap(struct family *family, struct outcome *outcome);
/* Appends "sleep (pid 7), ..." for the first few that live. */
void family_name(const struct family *family, struct buffer *out);
/* False if all that remain are beyond our rights, as after sudo. */
bool family_signal(struct family *family, int number);
void family_end(struct family *family);
