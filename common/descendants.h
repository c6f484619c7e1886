/* The processes of one tree: the main one, and every descendant.
 *
 * As a subreaper we inherit orphans, so nothing escapes by setsid or a double fork, and the tree
 * has ended exactly when we have no child. Children that we had before the tree started are
 * unrelated to it, and do not count. */
#pragma once

#include "common/outcome.h"
#include "common/process.h"

struct descendants {
    pid_t main; /* 0 once it is reaped */
    struct process_list unrelated;
    struct process_list suspended; /* before the pause, as by Ctrl-Z in a shell */
    bool dedicated, watching;
    bool all_ended;
    bool backlog; /* more children may be waiting to be reaped */
};

/* Call before the main process starts. Returns a descriptor, not to be closed, that is readable
 * when there may be something to reap; or -1 with errno set. */
int descendants_begin(struct descendants *descendants, bool dedicated);
/* Adds the usage of those that ended, and the status of the main process, to *outcome. */
void descendants_reap(struct descendants *descendants, struct outcome *outcome);
/* Appends "sleep (pid 7), ..." for the first few that live. */
void descendants_describe(const struct descendants *descendants, struct buffer *out);
/* False if all that remain are beyond our rights, as after sudo. */
bool descendants_signal(struct descendants *descendants, int number);
/* Call before a pause, so that what the job itself has stopped stays so after it. */
void descendants_note_stopped(struct descendants *descendants);
/* STOP and CONT, in such an order that no shell among them sees its job stop. If `patient`, such a
 * job is left for a later call until its shell has stopped. */
void descendants_stop(struct descendants *descendants, bool patient);
void descendants_continue(struct descendants *descendants);
void descendants_end(struct descendants *descendants);
