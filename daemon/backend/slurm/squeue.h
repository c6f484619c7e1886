/* Polls Slurm with one squeue for all our jobs. It backs off while nothing happens, and stops while
 * no job is watched. */
#pragma once

#include <sys/queue.h>

#include "daemon/backend/slurm/intent.h"

/* What Slurm says of a job. All is empty if Slurm does not know the job. */
struct listing {
    int64_t id;
    char state[32], nodes[128], reason[128];
};

struct squeue_watcher {
    LIST_ENTRY(squeue_watcher) link;
    const struct intent_header *header;
    int64_t serial;
    /* Must not call squeue_unwatch(). `listing` is NULL if Slurm did not answer. */
    void (*answered)(struct squeue_watcher *watcher, const struct listing *listing);
    bool open, asked;
    struct listing found;
};

void squeue_init(uv_loop_t *loop);
void squeue_watch(struct squeue_watcher *watcher);
/* Harmless if it is not open. */
void squeue_unwatch(struct squeue_watcher *watcher);
/* Ends the backoff, since a change is expected. */
void squeue_poll_soon(void);
/* Why the last poll failed, or NULL. */
const char *squeue_last_error(void);
/* Whether the job no longer holds a place in Slurm. */
bool listing_is_over(const struct listing *listing);
