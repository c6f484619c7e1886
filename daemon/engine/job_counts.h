/* How many jobs the daemon has, in all and by user. */
#pragma once

#include "daemon/core/job_state.h"

struct job_counts {
    int64_t waiting, queued, running;
    int64_t unfinished; /* those three together */
    int64_t finished;
};

extern const struct job_counts *const job_counts;

void job_counts_add(enum job_state state, int64_t uid, int64_t change);
int64_t job_counts_unfinished_of(int64_t uid);
void job_counts_clear(void);
