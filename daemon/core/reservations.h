/* Keeps large jobs from starving. In each queue, the first job that a resource keeps back has a
 * reservation until it leaves the queue. A later job, of any queue, may start only if it cannot
 * delay that one:
 *
 *   - If the timeouts of the running jobs say by when the reserved job fits, the later one must be
 *     over by then, or take only what is to spare at that time.
 *   - If not, it may take only what is to spare in whatever order they end. */
#pragma once

#include "daemon/core/ledger.h"
#include "daemon/core/ticket.h"

struct obstacle {
    int64_t resource;    /* NO_RESOURCE if the job may start */
    int64_t reserved_by; /* if enough is free, the job that it is kept for; else 0 */
};

/* What keeps this job from starting now. */
struct obstacle reservations_obstacle(struct ledger *ledger, struct ticket ticket,
                                      const struct need *need);
/* Whether an earlier job may be counting on this running one to end by its timeout. */
bool reservations_passed_by(struct ledger *ledger, struct ticket ticket, const struct need *need);
/* For a job that this resource keeps back. `need` must last while the job is queued. */
void reservations_consider(struct ledger *ledger, const void *queue, struct ticket ticket,
                           const struct need *need, int64_t resource);
/* Ends the queue's reservation for this job, or with a `job` of 0 all that it has. */
void reservations_drop(struct ledger *ledger, const void *queue, int64_t job);

typedef bool reservation_test(const void *queue, struct ticket ticket, const struct need *need);
/* Ends those of the queue's that pass the test. */
void reservations_drop_if(struct ledger *ledger, const void *queue, reservation_test *test);

/* Whether the job has one that is in force. *at is by when it will fit, or NEVER_ENDS. */
bool reservations_find(struct ledger *ledger, int64_t job, int64_t *at);
/* An earlier job of this queue that waits for another queue's, or 0. No job of its own queue need
 * end when it comes to fit, so a worker must be kept for it. */
int64_t reservations_worker_kept_for(struct ledger *ledger, const void *queue,
                                     struct ticket ticket);
