/* Measures all the processes of a job that has needs, and holds them to its memory. A cgroup does
 * that if the job can have one. Otherwise its processes are sampled. */
#pragma once

#include "daemon/worker/messages.h"
#include "daemon/worker/record.h"

struct meter {
    const struct request *run;
    char *group;   /* in the record; empty if it has none */
    int processes; /* the group's cgroup.procs, or -1 */
    int64_t began_at, pause;
    int64_t memory, peak; /* at the latest sample, and the most */
    int64_t faults;       /* of the worker's earlier children */
    int64_t files;        /* the most cache or mapped files that were seen */
    char trouble[200];    /* why it has no group, if it was to have one */
};

/* For a job with no needs, each does nothing. */
void meter_begin(struct meter *meter, const struct request *run, struct record *record);
/* For the job's first process, in the vfork child. */
bool meter_enter(const struct meter *meter);
/* Sets `memory`, and `pause` to the milliseconds until the next is due. False if the job is past
 * its memory, and is to be killed. */
bool meter_sample(struct meter *meter);
void meter_end(struct meter *meter, struct outcome *outcome);
