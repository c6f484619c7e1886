/* What waits for the commit, and for the flush. */
#pragma once

#include <sys/queue.h>
#include <uv.h>

#include "daemon/store/flush.h"

struct engine;

struct effect {
    STAILQ_ENTRY(effect) link;
    /* `failure` is NULL if all that came before it is stored. It may free the effect. */
    void (*fire)(struct effect *effect, const struct error *failure);
    bool durable;  /* it also waits for the flush, and keeps its order among such effects */
    int64_t needs; /* the commit that must be flushed first */
};

STAILQ_HEAD(effects, effect);

struct lane {
    uv_work_t work;
    struct flush flush;
    bool busy;
};

struct outbox {
    struct effects fresh, committed;
    int64_t requested; /* the latest commit whose flush has begun */
    int64_t gate;      /* the latest commit that holds effects up until it is flushed */
    struct lane lanes[FLUSH_THREADS]; /* one worker's flush need not wait for another's */
    struct {
        uv_work_t work;
        enum { COPY_NONE, COPY_RUNNING, COPY_DONE } stage;
    } copy; /* of a checkpoint */
    int flush_errno;
    bool flush_due; /* under `sync: periodic` */
    uv_timer_t timer;
};

void outbox_init(struct outbox *outbox);
void outbox_add(struct engine *engine, struct effect *effect);
/* Has this turn's commit flushed before its effects, whatever the sync mode. */
void outbox_demand_flush(struct engine *engine);
/* Commits, and fires the effects that may go. With `last` it flushes at once, so that all may. */
bool outbox_commit(struct engine *engine, bool last, struct error *error);
/* Whether another turn is needed at once. */
bool outbox_pending(const struct engine *engine);
/* Fires every effect: those of sound commits as usual, the rest with the failure. */
void outbox_abort(struct engine *engine, const struct error *cause);
