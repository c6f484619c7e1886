/* What squeue and an attempt's folder say of it, and the outcome that follows. */
#pragma once

#include <stdbool.h>

#include "common/outcome.h"

/* What Slurm says of a job. All is empty if Slurm does not know the job. */
struct listing {
    int64_t id;
    char state[32], nodes[128], reason[128];
};

enum claimant { CLAIMANT_NONE, CLAIMANT_FENCE, CLAIMANT_WRAPPER };

/* What poll.sh prints. */
struct report {
    enum claimant claimant;
    int64_t sizes[STREAM_COUNT];
    int64_t started_at, slurm_id;
    char node[128];
    bool ended, done;  /* the job; and the after hook too */
    bool from_outside; /* Slurm sent the wrapper TERM */
    struct outcome outcome;
};

/* The job's user can write anything there. False, with *report untouched, if it makes no sense. */
bool report_parse(const char *text, struct report *report);
/* For an attempt that Slurm is done with. Leaves the streams empty. */
struct outcome report_judge(const struct report *report, const struct listing *listing);
/* Whether the job no longer holds a place in Slurm. */
bool listing_is_over(const struct listing *listing);
