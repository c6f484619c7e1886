/* ThreadPoolExecutor's rules, with no I/O and no clock. The pool calls nobody. Its owner reports
 * what has happened, with the time in milliseconds, and then carries out what pool_next() returns
 * until that is ACTION_NONE. */
#pragma once

#include <sys/queue.h>

#include "daemon/core/dispatcher.h"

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
    bool slow_rate; /* see struct supply */
    /* A worker takes long to start, and lasts a limited time. So it is not started for one job:
     * jobs stay queued, and each goes to the first worker that is ready and will outlast it. */
    bool allocates;
    enum policy policy;
};

enum pool_state { POOL_RUNNING, POOL_PAUSED, POOL_SHUTDOWN, POOL_STOP, POOL_TERMINATED };

/* Stored: never renumber. After either shutdown the pool takes no new job. */
enum shutdown_mode {
    SHUTDOWN_NONE,
    SHUTDOWN_ORDERLY, /* it runs the jobs that it has */
    SHUTDOWN_NOW,     /* it starts nothing more, and its owner cancels its jobs */
};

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
    bool removed; /* retired or dead: the pool no longer counts it */
    int64_t idle_since;
    int64_t completed;
    /* If the pool `allocates`: */
    bool starting;
    int64_t ends_at, span; /* may be POOL_NEVER. `span` is all the time that it had when new */
};

struct pool_counters {
    int64_t largest, completed, rejected, discarded, caller_runs;
};

TAILQ_HEAD(pool_workers, pool_worker);

struct pool {
    /* The owner may set these six: */
    struct gate gate;
    int64_t (*timeout_of)(void *gate_context, int64_t job); /* 0 for none. Needed to allocate */
    enum shutdown_mode shutdown;
    bool paused;             /* by a user */
    enum wait_reason frozen; /* by the daemon; such a pool keeps no idle worker either */
    int64_t waiting;         /* jobs that are accepted but not yet ready */

    struct pool_rules rules;
    struct ledger *ledger;
    struct dispatcher *dispatcher;
    struct ticket newcomer; /* from its submit until the next pool_next() */
    bool arrivals;          /* jobs were queued since pool_next() last had none to start */
    struct pool_workers busy;
    struct pool_workers idle; /* the most recently idle first, and those that are starting last */
    struct pool_workers retired; /* no longer counted, and yet to be handed to the owner */
    int64_t workers, running;
    int64_t borrowers; /* among those */
    int64_t starting;  /* among the idle ones */
    struct pool_counters counters;
    uint64_t slots[POOL_MAX_WORKERS / 64];
    struct {
        int64_t owed;     /* workers that died, or that a prestart asked for */
        int64_t retry_at; /* 0 unless backing off */
        int64_t delay, failed_at;
        bool refused; /* so only one worker is tried after each delay */
    } spawning;
};

/* A job that is being submitted. */
struct offer {
    struct ticket ticket;
    bool later;              /* it is not ready, so only a shut-down pool refuses it */
    bool caller_can_run;     /* otherwise caller-runs rejects */
    bool block;              /* wait for room whatever the policy */
    const struct need *need; /* NULL for nothing */
};

struct pool_action {
    enum {
        ACTION_NONE,
        ACTION_SPAWN,  /* start an idle worker */
        ACTION_START,  /* start the job on the worker, or on a new one if that is NULL */
        ACTION_RETIRE, /* end the worker, which the pool has forgotten */
    } kind;
    struct ticket ticket;
    struct pool_worker *worker;
    struct pool_worker *lender; /* the new worker is to be its borrower */
    uint64_t cards;             /* the job's GPUs */
};

/* The ledger may be NULL if no job has a need. The owner keeps its holdings. */
void pool_init(struct pool *pool, const struct pool_rules *rules, struct ledger *ledger);
/* Frees the queue. The workers are the owner's. */
void pool_destroy(struct pool *pool);
/* The workers that core_size and max_size apply to. */
int64_t pool_size(const struct pool *pool);
int64_t pool_queued(const struct pool *pool);
enum pool_state pool_state(const struct pool *pool);
const char *pool_state_name(enum pool_state state);

/* For a job that was accepted earlier, and so is never refused. Harmless if it is queued. */
void pool_enqueue(struct pool *pool, struct ticket ticket, const struct need *need, bool evictable);
/* What pool_submit() would answer. */
enum verdict pool_judge(const struct pool *pool, const struct offer *offer);
/* Queues the job if it is accepted and ready. *evicted is the job that made room, or 0. */
enum verdict pool_submit(struct pool *pool, const struct offer *offer, int64_t *evicted);

struct pool_action pool_next(struct pool *pool, int64_t now);
/* Why the pool starts no job at all, whatever workers it has. */
enum wait_reason pool_standstill(const struct pool *pool);
/* Whether each worker is busy, and would go straight on to the head of the queue. */
bool pool_is_steady(const struct pool *pool);
/* Why a queued job is not starting. */
enum wait_reason pool_why(const struct pool *pool, struct ticket ticket);

/* Among its workers; 0 if it has none. */
uint32_t pool_highest_slot(const struct pool *pool);

/* How the owner reports on an action. A new worker is zeroed, but for a slot that is free. One that
 * is adopted from an earlier daemon has its job set too. */
uint32_t pool_free_slot(const struct pool *pool);
void pool_add_worker(struct pool *pool, struct pool_worker *worker, int64_t now);
void pool_spawn_failed(struct pool *pool, int64_t now);
/* A worker was turned away by what it runs on, or such a refusal has ended. */
void pool_set_refused(struct pool *pool, bool refused, int64_t now);
/* One that was starting can take jobs, or its end has moved. */
void pool_worker_ready(struct pool *pool, struct pool_worker *worker, int64_t ends_at, int64_t span,
                       int64_t now);
void pool_started(struct pool *pool, const struct pool_action *action);

void pool_job_ended(struct pool *pool, struct pool_worker *worker, int64_t now);
/* The pool forgets the worker. `ran` counts its job as completed. */
void pool_worker_died(struct pool *pool, struct pool_worker *worker, bool ran, int64_t now);

/* Whether a busy worker's place is not lent out, and a job could start in it. */
bool pool_can_lend(const struct pool *pool, const struct pool_worker *lender);
/* The start of this queued job in that place, if the dispatcher allows it. */
struct pool_action pool_lend(const struct pool *pool, struct pool_worker *lender,
                             struct ticket ticket);
/* The start of a queued job that these holders wait for. They cannot end before it has, so it may
 * use what they hold, and no reservation keeps it back. It gets a free worker, or else the place of
 * `lender`, which may be NULL. */
struct pool_action pool_sponsor(const struct pool *pool, struct ticket ticket,
                                const struct holding *const *holders, size_t count,
                                struct pool_worker *lender);
/* Why a job that is ready, queued or not, could not start now. `need` may be NULL. */
enum wait_reason pool_obstacle(const struct pool *pool, struct ticket ticket,
                               const struct need *need);
/* The start of a job whatever the pool's size, pause and gate, and whatever is free. There is none
 * if the pool is frozen or can get no worker, or if the job's GPUs are taken. */
struct pool_action pool_force(const struct pool *pool, struct ticket ticket,
                              const struct need *need, int64_t now);
/* Makes a borrower of another busy worker, if that can be one. */
bool pool_adopt_loan(struct pool *pool, struct pool_worker *lender, struct pool_worker *borrower);

void pool_configure(struct pool *pool, const struct pool_rules *rules, int64_t now);
void pool_prestart(struct pool *pool);
void pool_retire_idle(struct pool *pool);
/* Retires the workers that have been idle for too long. */
void pool_expire_idle(struct pool *pool, int64_t now);
/* When that, or pool_next(), has something to do although nothing has happened. */
int64_t pool_deadline(const struct pool *pool);
