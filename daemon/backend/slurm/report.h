/* What a folder in the spool says of an attempt or an allocation, and the outcome that follows. */
#pragma once

#include "daemon/backend/slurm/listing.h"
#include "daemon/worker/spool.h"

struct report {
    enum claimant claimant;
    int64_t sizes[STREAM_COUNT];
    int64_t started_at, slurm_id;
    char node[128];
    char complaint[256]; /* why the worker could not start on the node */
    bool ended, done;    /* the job; and the after hook too */
    bool last;           /* its worker takes no other */
    bool from_outside;   /* Slurm sent the worker TERM */
    struct outcome outcome;
};

/* The job's user can make a visit say anything. */
struct report report_read(const struct visit_result *visit);
/* Whether it is done, and nothing that Slurm might add would change the outcome. */
bool report_is_enough(const struct report *report, bool reused);
/* For an attempt whose report is enough, or that Slurm is done with. Leaves the streams empty. */
struct outcome report_judge(const struct report *report, const struct listing *listing,
                            bool reused);
/* For a job that Slurm ran, but whose worker never began. */
void report_explain_no_start(const struct report *report, const struct listing *listing,
                             struct outcome *outcome);
