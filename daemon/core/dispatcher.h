/* Chooses the job of a pool that starts next, or says why a job waits. No job starts on a worker
 * unless dispatcher_next() or dispatcher_foresee() has returned it. The queue is private, so its
 * order is decided here alone: higher priority first, then lower id. A job that resources keep back
 * is passed, as far as reservations.h allows.
 *
 * A new rule for starting jobs has one of three places, and a reason in wait_reason.h:
 *   - one about the pool's workers sets `supply.shortage`;
 *   - one that stops the queue for a cause outside the pool, as a rate does, goes in the gate;
 *   - one that changes the order, as turns among users would, goes in dispatcher_after(). */
#pragma once

#include "daemon/core/reservations.h"
#include "daemon/core/wait_reason.h"

/* A search for a job that fits ends after so many different needs. */
#define DISPATCHER_SHAPES_TRIED 1024

/* Asks the world outside the pool whether a job may start. It must change no job. */
struct gate {
    enum wait_reason (*check)(void *context, int64_t job); /* NULL lets every job pass */
    void *context;
};

/* What is free. */
struct supply {
    enum wait_reason shortage; /* why no job can have a worker now; WAIT_NONE if one can */
    struct ticket reserved;    /* the one job that the worker is for, if it is not for any */
    struct gate gate;
    bool last_worker; /* the pool would have no other to give, or not for long */
    bool slow_rate;   /* the gate's WAIT_RATE is too long to keep resources idle for */
};

struct dispatcher;

/* The ledger may be NULL if no job has a need. */
struct dispatcher *dispatcher_new(struct ledger *ledger);
void dispatcher_free(struct dispatcher *dispatcher);

/* The job to start now, if there is one. It stays queued until it is removed. */
struct ticket dispatcher_next(struct dispatcher *dispatcher, const struct supply *supply);
/* Why this job, queued or not, could not start on a free worker. `need` may be NULL. */
enum wait_reason dispatcher_check(const struct dispatcher *dispatcher, const struct supply *supply,
                                  struct ticket ticket, const struct need *need);
/* Why a queued job is not starting. WAIT_NONE means that a dispatch is due. */
enum wait_reason dispatcher_why(const struct dispatcher *dispatcher, const struct supply *supply,
                                struct ticket ticket);

/* Only a job that was queued at its submit is `evictable`. Adding a job twice is harmless. */
void dispatcher_add(struct dispatcher *dispatcher, struct ticket ticket, const struct need *need,
                    bool evictable);
/* What a queued job needs; NULL for nothing. */
const struct need *dispatcher_need(const struct dispatcher *dispatcher, struct ticket ticket);
/* See shapes_refigure(). */
void dispatcher_refigure(struct dispatcher *dispatcher, int64_t subject,
                         int64_t (*figure_of)(int64_t subject));
/* For a queue that starts nothing for now, and so must not keep others from their resources. */
void dispatcher_give_up_reservations(struct dispatcher *dispatcher);
/* False if it was not queued. */
bool dispatcher_remove(struct dispatcher *dispatcher, struct ticket ticket);
int64_t dispatcher_length(const struct dispatcher *dispatcher);
/* The job that comes after `ticket`, which need not be queued itself. */
struct ticket dispatcher_after(const struct dispatcher *dispatcher, struct ticket ticket);
/* A job that is not queued, but that the end of another may add to the queue. Both are harmless if
 * there is nothing to do. */
void dispatcher_expect(struct dispatcher *dispatcher, struct ticket ticket);
void dispatcher_stop_expecting(struct dispatcher *dispatcher, struct ticket ticket);
/* The job that is certain to start after `ticket`, as long as jobs merely succeed. */
struct ticket dispatcher_foresee(const struct dispatcher *dispatcher, struct gate gate,
                                 struct ticket ticket);

/* A job's place in the queue, from 1. */
int64_t dispatcher_position(const struct dispatcher *dispatcher, struct ticket ticket);
/* The job to evict from a full queue: the oldest evictable one of the lowest priority. */
struct ticket dispatcher_victim(const struct dispatcher *dispatcher);
