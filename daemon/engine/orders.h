/* What a worker's executor is told, for workers.c and loans.c. All of it goes through the outbox in
 * order, and the dismissal comes last: so an order never outlives its worker, and no result is
 * forgotten before it is stored. */
#pragma once

#include "daemon/engine/pools.h"

struct worker {
    struct pool_worker core;
    LIST_ENTRY(worker) link;
    struct engine *engine;
    struct hosted_pool *pool; /* NULL once it has left */
    enum backend_kind kind;
    struct executor *executor; /* NULL once it is gone */
    int64_t serial;
    int64_t contact; /* rises when contact is lost, which voids a start that is yet to be sent */
    LIST_HEAD(, loan) loans; /* what its job waits for */
    /* A job whose start waits for its user to be looked up. */
    struct lookup *lookup;
    struct job identifying;
    uint64_t signals; /* sent to it meanwhile: bit N - 1 for signal N */
};

enum order_kind { ORDER_RUN, ORDER_STOP, ORDER_SIGNAL, ORDER_SETTLE, ORDER_DISMISS };

/* Returns the order's job, which the caller fills in for ORDER_RUN. */
struct job *order_give(struct worker *worker, enum order_kind kind, int64_t argument);

void worker_release_executor(struct worker *worker);
void worker_free(struct worker *worker);
/* Its attempt is over. An order calls this too, when the job's user may not run it. */
void worker_ended(void *owner, const struct outcome *outcome);
