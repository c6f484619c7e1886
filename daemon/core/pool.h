/* ThreadPoolExecutor's rules, with no I/O and no clock. Events come in as calls, with the time in
 * milliseconds; actions go out through `struct pool_actions`; pool_deadline() says when to call
 * pool_tick(). An action must not call back into the pool. */
#pragma once

#include <sys/queue.h>

#include "daemon/core/queue.h"

#define POOL_MAX_WORKERS 4096
#define POOL_NEVER INT64_MAX

enum policy {
    POLICY_ABORT,
    POLICY_CALLER_RUNS,
    POLICY_DISCARD,
    POLICY_DISCARD_OLDEST,
    POLICY_BLOCK,
};

struct pool_rules {
    int64_t core_size, max_size;
    int64_t keep_alive; /* may be POOL_NEVER */
    int64_t capacity;   /* 0 for a direct queue, INT64_MAX for no bound */
    bool core_timeout;
    bool eager;
    enum policy policy;
};

enum pool_state { POOL_RUNNING, POOL_PAUSED, POOL_SHUTDOWN, POOL_STOP, POOL_TERMINATED };

/* Stored: never renumber. */
enum pool_door { DOOR_OPEN, DOOR_SHUTDOWN, DOOR_STOP };

enum verdict {
    VERDICT_ACCEPTED,
    VERDICT_REJECTED,
    VERDICT_DISCARDED,
    VERDICT_CALLER_RUNS,
    VERDICT_BLOCKED, /* nothing has changed: ask again when something does */
};

struct pool_worker {
    TAILQ_ENTRY(pool_worker) link;
    uint32_t slot; /* from 1 */
    int64_t job;   /* 0 when idle */
    /* A borrower runs its job in the place of its lender, and is not counted in the pool's size. */
    struct pool_worker *lender, *borrower;
    int64_t idle_since;
    int64_t completed;
};

struct pool;

struct pool_actions {
    /* Returns a zeroed worker, or NULL if none can be started now. */
    struct pool_worker *(*hire)(struct pool *pool, uint32_t slot);
    void (*run)(struct pool *pool, struct pool_worker *worker, int64_t job);
    /* The pool has let go of this idle worker. */
    void (*retire)(struct pool *pool, struct pool_worker *worker);
    /* Optional. If it says no for the head of the queue, the queue waits for pool_resume(). */
    bool (*may_start)(struct pool *pool, int64_t job);
};

struct pool_counters {
    int64_t largest, completed, rejected, discarded, caller_runs;
};

TAILQ_HEAD(pool_workers, pool_worker);

struct pool {
    const struct pool_actions *actions;
    struct pool_rules rules;
    enum pool_door door;
    bool paused; /* by a user */
    bool held;   /* by the daemon: it starts nothing either */
    struct queue queue;
    int64_t waiting; /* accepted but not yet ready; kept by the owner */
    struct pool_workers busy;
    struct pool_workers idle; /* the most recently idle first */
    int64_t workers, running;
    int64_t borrowers; /* among those */
    struct pool_counters counters;
    uint64_t slots[POOL_MAX_WORKERS / 64];
    struct {
        int64_t owed;     /* workers that died or would not start */
        int64_t retry_at; /* 0 unless backing off */
        int64_t delay, failed_at;
    } hiring;
};

/* A job that is being submitted. */
struct offer {
    struct ticket ticket;
    bool later;          /* it is not ready, so only a shut-down pool refuses it */
    bool caller_can_run; /* otherwise caller-runs rejects */
    bool block;          /* wait for room whatever the policy */
};

void pool_init(struct pool *pool, const struct pool_actions *actions,
               const struct pool_rules *rules);
/* Frees the queue. The workers are the owner's. */
void pool_destroy(struct pool *pool);
/* The workers that core_size and max_size apply to. */
int64_t pool_size(const struct pool *pool);
enum pool_state pool_state(const struct pool *pool);
const char *pool_state_name(enum pool_state state);

/* What pool_submit() would answer. */
enum verdict pool_judge(const struct pool *pool, const struct offer *offer);
/* *evicted is the job that made room, or 0. */
enum verdict pool_submit(struct pool *pool, const struct offer *offer, int64_t now,
                         int64_t *evicted);
/* A job that was accepted earlier is ready. It is never refused. */
void pool_admit(struct pool *pool, struct ticket ticket, int64_t now);

void pool_job_ended(struct pool *pool, struct pool_worker *worker, int64_t now);
/* The pool forgets the worker. `ran` counts its job as completed; a job that did not run is put
 * back in the queue before this call. */
void pool_worker_died(struct pool *pool, struct pool_worker *worker, bool ran, int64_t now);
/* Takes in a busy worker of an earlier daemon, with its slot and job set. */
void pool_adopt(struct pool *pool, struct pool_worker *worker);

/* Whether a busy worker's place is not lent out, and a job could start in it. */
bool pool_can_lend(const struct pool *pool, const struct pool_worker *lender);
/* If so: starts this queued job there, on a new worker that lasts as long as the job. */
void pool_lend(struct pool *pool, struct pool_worker *lender, struct ticket ticket, int64_t now);
/* Or makes a borrower of another busy worker, if that can be one. */
bool pool_adopt_loan(struct pool *pool, struct pool_worker *lender, struct pool_worker *borrower);

void pool_configure(struct pool *pool, const struct pool_rules *rules, int64_t now);
void pool_prestart(struct pool *pool, int64_t now);
void pool_set_paused(struct pool *pool, bool paused, int64_t now);
void pool_set_held(struct pool *pool, bool held, int64_t now);
/* With `stop` it starts nothing more, and the owner is to cancel its jobs. */
void pool_shutdown(struct pool *pool, bool stop);
void pool_reopen(struct pool *pool, int64_t now);
/* Starts what `may_start` had kept back. */
void pool_resume(struct pool *pool, int64_t now);
void pool_retire_idle(struct pool *pool);

int64_t pool_deadline(const struct pool *pool);
void pool_tick(struct pool *pool, int64_t now);
