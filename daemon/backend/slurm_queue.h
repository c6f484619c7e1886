/* One squeue for all our jobs, ever less often while nothing happens, and none without jobs. */
#pragma once

#include <sys/queue.h>

#include "daemon/backend/slurm_intent.h"

/* What Slurm says of a job. All is empty if it does not know it. */
struct listing {
    int64_t id;
    char state[32], nodes[128], reason[128];
};

struct inquiry {
    LIST_ENTRY(inquiry) link;
    const struct intent_facts *facts;
    int64_t serial;
    /* Must not withdraw any inquiry. `listing` is NULL if Slurm did not answer. */
    void (*answered)(struct inquiry *inquiry, const struct listing *listing);
    bool open, asked;
    struct listing found;
};

void slurm_queue_start(uv_loop_t *loop);
void slurm_queue_inquire(struct inquiry *inquiry);
/* Harmless if it is not open. */
void slurm_queue_withdraw(struct inquiry *inquiry);
/* A change is expected. */
void slurm_queue_hurry(void);
/* Why the last poll failed, or NULL. */
const char *slurm_queue_trouble(void);
/* Whether the job no longer holds a place in Slurm. */
bool listing_is_over(const struct listing *listing);
