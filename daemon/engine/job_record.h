/* What each change of core/lifecycle.h means for a job's record. Only jobs.c calls this. */
#pragma once

#include "daemon/core/lifecycle.h"
#include "daemon/core/pool.h"
#include "daemon/store/jobs.h"

#define SENTENCE_POOL_STOPPED "its pool was shut down"

/* What comes with an event. */
struct event_details {
    int64_t finished_at;           /* for EVENT_DISOWN, if not now */
    const char *reason;            /* for a discard, a cancel, an interrupt or a disown */
    const struct outcome *outcome; /* for an end */
    struct pool_worker *worker;    /* for a start, unless the job's caller runs it */
    int64_t started_at;            /* for a start or a claim; 0 for now */
    int64_t job_slot;              /* likewise; 0 has one chosen */
    uint64_t cards;                /* for a start */
    bool ahead;                    /* for a start: it need not wait for the commit */
    struct job *edited; /* for a set: a copy with the changes, which gets the old values */
    int signal;
};

enum job_state job_record_state_after(const struct outcome *outcome);
/* Makes the step's changes, and gives the job its reason and state. The caller stores it. */
void job_record_change(struct job *job, const struct job_step *step,
                       const struct event_details *details);
