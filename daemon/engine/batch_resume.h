/* Readies a batch for the items of its unsuccessful jobs to be submitted again. Those jobs leave
 * it, so that neither a wait, nor its halt, nor a new dependant counts them. They keep their
 * records. */
#pragma once

#include "daemon/engine/task.h"

struct batch_resume {
    struct task task;
    int64_t batch;
    int64_t seen; /* the last job that was looked at */
    int64_t left; /* how many have left */
};

/* The task's step. */
bool batch_resume_step(struct task *task);
