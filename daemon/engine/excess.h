/* What is kept beyond retain_jobs and retain_size. It goes from the user who holds most, and of
 * that user's jobs the oldest go first. What each holds is counted only once a limit makes it
 * matter. */
#pragma once

#include "daemon/store/jobs.h"

enum removal {
    REMOVAL_DONE,
    REMOVAL_PUT_OFF, /* it will soon be possible, so no other job is to go in its stead */
    REMOVAL_REFUSED,
};

/* Counts a finished job in, with 1, or out, with -1. */
void excess_count(const struct job *job, int64_t sign);
void excess_forget(void);
/* Whether there is any, or may be. */
bool excess_is_possible(void);

void excess_begin(void);
/* A task's step. False once no more is to go, or can. */
bool excess_step(enum removal (*remove_job)(int64_t id));
