/* Chooses the job of a pool that starts next, or says why a job waits. No job starts on a worker
 * unless dispatcher_next() has returned it, dispatcher_is_certain() has passed it, or a user forces
 * it. Jobs come in the order of turns.h. One that resources keep back is passed, as far as
 * reservations.h allows.
 *
 * A new rule for starting jobs has one of three places, and a reason in wait_reason.h:
 *   - one about the pool's workers sets `supply.shortage`;
 *   - one that stops the queue for a cause outside the pool, as a rate does, goes in the gate;
 *   - one that changes the order goes in turns.h. */
#pragma once

#include "daemon/core/reservations.h"
#include "daemon/core/turns.h"
#include "daemon/core/wait_reason.h"

/* A search of a party's jobs for one that fits ends after so many different needs. */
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
    bool lent;        /* it is for a job that a running one waits for, so no user's limit applies */
};

struct dispatcher;

/* The ledger may be NULL if no job has a need. */
struct dispatcher *dispatcher_new(struct ledger *ledger);
void dispatcher_free(struct dispatcher *dispatcher);
/* Jobs are added and removed, and the rules changed, only through the dispatcher. */
struct turns *dispatcher_turns(struct dispatcher *dispatcher);
/* If it returns true, the queue is empty, and its jobs are to be added anew. */
bool dispatcher_configure(struct dispatcher *dispatcher, const struct turn_rules *rules);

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
/* Whether the job's user has as many running as the rules allow. */
bool dispatcher_is_at_limit(const struct dispatcher *dispatcher, struct ticket ticket);
/* The ticket by which the job stands among reservations. */
struct ticket dispatcher_seniority(const struct dispatcher *dispatcher, struct ticket ticket);
/* False if it was not queued. The second is for a job that starts. */
bool dispatcher_remove(struct dispatcher *dispatcher, struct ticket ticket);
void dispatcher_take(struct dispatcher *dispatcher, struct ticket ticket);
int64_t dispatcher_length(const struct dispatcher *dispatcher);
/* The job that comes after `ticket` by priority and id, whatever the turns. lineup.h has those. */
struct ticket dispatcher_after(const struct dispatcher *dispatcher, struct ticket ticket);
/* A job that is not queued, but that the end of another may add to the queue. Both are harmless if
 * there is nothing to do. */
void dispatcher_expect(struct dispatcher *dispatcher, struct ticket ticket);
void dispatcher_stop_expecting(struct dispatcher *dispatcher, struct ticket ticket);
/* Whether a job of the lineup is certain to start in its place, as long as jobs merely succeed and
 * those before it are certain. */
bool dispatcher_is_certain(const struct dispatcher *dispatcher, struct gate gate,
                           struct ticket ticket);

/* The job to evict from a full queue: the oldest evictable one of the lowest priority. Where
 * parties take turns, it is from the one with the most jobs. */
struct ticket dispatcher_victim(const struct dispatcher *dispatcher);
/* Whether that job is to go, rather than the new one. */
bool dispatcher_makes_way(const struct dispatcher *dispatcher, struct ticket victim,
                          struct ticket newcomer);
