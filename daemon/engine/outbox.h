/* Replies, starts and kills wait here for the commit, and for the flush. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/queue.h>

#include "common/error.h"

struct effect {
    STAILQ_ENTRY(effect) link;
    /* `failure` is NULL if all that came before it is stored. It may free the effect, and must
     * change no job. */
    void (*fire)(struct effect *effect, const struct error *failure);
    bool durable;  /* it also waits for the flush, and keeps its order among such effects */
    int64_t needs; /* the commit that must be flushed first */
};

void outbox_open(void);
/* Once the store has started. `last_job` is the highest id so far. */
void outbox_start(int64_t last_job);
void outbox_add(struct effect *effect);
/* Has this turn's commit flushed before its effects, whatever the sync mode. */
void outbox_demand_flush(void);
/* Changes that no effect waits for gather for a while, and share a commit. This ends that wait. */
void outbox_demand_commit(void);
bool outbox_commit_is_due(void);
/* Commits if that is due, and fires the effects that may go. With `last` it commits and flushes at
 * once, so that all may. */
bool outbox_commit(bool last, int64_t last_job, struct error *error);
/* Whether that commit is as safe as the sync mode makes it, so that jobs may start by it. */
bool outbox_has_secured(int64_t commit);
/* How long that has lately taken, from the commit on, in milliseconds. */
double outbox_flush_time(void);
/* Whether another turn is needed at once. */
bool outbox_pending(void);
/* Whether a checkpoint has been handed to another thread, and is not finished. */
bool outbox_is_checkpointing(void);
/* Fires every effect: those of sound commits as usual, the rest with the failure. */
void outbox_abort(const struct error *cause);
