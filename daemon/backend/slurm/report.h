/* What poll.sh finds in an attempt's folder, and the outcome that follows from it. */
#pragma once

#include "daemon/backend/slurm/squeue.h"

enum claimant { CLAIMANT_NONE, CLAIMANT_FENCE, CLAIMANT_WRAPPER };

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
