/* Polls Slurm with one squeue for all our jobs, at the shortest `poll` of their intents, and not at
 * all while no job is watched. */
#pragma once

#include <sys/queue.h>

#include "daemon/backend/slurm/intent.h"
#include "daemon/backend/slurm/listing.h"

struct squeue_watcher {
    LIST_ENTRY(squeue_watcher) link;
    const struct intent *intent;
    /* Must not call squeue_unwatch(). `listing` is NULL if Slurm did not answer. */
    void (*answered)(struct squeue_watcher *watcher, const struct listing *listing);
    bool open, asked; /* these and `found` start zeroed, and are set by squeue.c */
    struct listing found;
};

void squeue_init(uv_loop_t *loop);
void squeue_watch(struct squeue_watcher *watcher);
/* Harmless if it is not open. */
void squeue_unwatch(struct squeue_watcher *watcher);
/* For when something waits for Slurm's word. The pause falls to a tenth, and then doubles again. */
void squeue_poll_soon(void);
/* Why the last poll failed, or NULL. */
const char *squeue_last_error(void);
