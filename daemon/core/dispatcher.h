/* Chooses the job of a pool that starts next, or says why a job waits. No job starts on a worker
 * unless dispatcher_next() or dispatcher_foresee() has returned it. The queue is private, so its
 * order is decided here alone: higher priority first, then lower id.
 *
 * A new rule for starting jobs has one of three places, and a reason in wait_reason.h:
 *   - one that stops the whole pool, as a rate limit would, sets `supply.shortage`;
 *   - one that judges a job by what lies outside the pool, as shared CPUs would, goes in the gate;
 *   - one that changes the order, as turns among users would, goes in dispatcher_after(). */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "daemon/core/wait_reason.h"

/* A job's entry in a queue. */
struct ticket {
    int64_t id; /* 0 stands for no job */
    int32_t priority;
};

/* Comes before every job. */
#define TICKET_START ((struct ticket){0, INT32_MAX})

static inline bool ticket_before(struct ticket a, struct ticket b)
{
    return a.priority != b.priority ? a.priority > b.priority : a.id < b.id;
}

/* Asks the world outside the pool whether a job may start. It must change nothing. */
struct gate {
    enum wait_reason (*check)(const void *context, int64_t job); /* NULL lets every job pass */
    const void *context;
};

/* What is free. */
struct supply {
    enum wait_reason shortage; /* why no job can have a worker now; WAIT_NONE if one can */
    struct ticket reserved;    /* the one job that the worker is for, if it is not for any */
    struct gate gate;
};

struct dispatcher;

struct dispatcher *dispatcher_new(void);
void dispatcher_free(struct dispatcher *dispatcher);

/* The job to start now, if there is one. It stays queued until it is removed. */
struct ticket dispatcher_next(const struct dispatcher *dispatcher, const struct supply *supply);
/* Why a queued job is not starting. WAIT_NONE means that a dispatch is due. */
enum wait_reason dispatcher_why(const struct dispatcher *dispatcher, const struct supply *supply,
                                struct ticket ticket);

/* Only a job that was queued at its submit is `evictable`. Adding a job twice is harmless. */
void dispatcher_add(struct dispatcher *dispatcher, struct ticket ticket, bool evictable);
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
