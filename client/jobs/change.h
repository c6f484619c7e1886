/* Calling a method that changes the jobs of a selector, and saying how many it changed. */
#pragma once

#include "client/cli/command.h"
#include "client/rpc/rpc.h"
#include "common/job_changes.h"

struct change {
    const char *method;
    enum resend resend;
    const char *done;     /* "retried" */
    const char *eligible; /* what a job must be */
};

extern const struct change change_cancel, change_retry, change_hold, change_release, change_start,
    change_pause, change_resume, change_prune, change_set;

/* Steals the params. Returns the exit code. */
int change_apply(const struct invocation *invocation, const struct change *change, json_t *params);
/* Adds `set` and `unset` to the params of job.set. */
void change_put_fields(json_t *params, const struct job_changes *changes);
