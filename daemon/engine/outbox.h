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
void outbox_add(struct effect *effect);
/* Has this turn's commit flushed before its effects, whatever the sync mode. */
void outbox_demand_flush(void);
/* Commits, and fires the effects that may go. With `last` it flushes at once, so that all may. */
bool outbox_commit(bool last, struct error *error);
/* Whether another turn is needed at once. */
bool outbox_pending(void);
/* Whether a checkpoint has been handed to another thread, and is not finished. */
bool outbox_is_checkpointing(void);
/* Fires every effect: those of sound commits as usual, the rest with the failure. */
void outbox_abort(const struct error *cause);
