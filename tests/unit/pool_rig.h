/* A pool with make-believe workers and a fake clock. Jobs are numbered from 1 as submitted. */
#pragma once

#include <stdio.h>

#include "daemon/core/pool.h"
#include "tests/unit/run.h"

#define RIG_SLOTS 32
#define UNBOUNDED INT64_MAX

/* Check's own assertions each cost a system call when they pass, too much for a long loop. */
#define REQUIRE(condition)                                                                         \
    do {                                                                                           \
        if (!(condition))                                                                          \
            ck_abort_msg("not so: %s", #condition);                                                \
    } while (0)

struct rig {
    struct pool pool; /* first, so that an action finds the rig */
    struct pool_worker *workers[RIG_SLOTS + 1];
    int64_t now, last_job, evicted;
    bool hiring_fails;
    int hires_tried;
    void (*on_run)(struct rig *rig, int64_t job);
};

static inline struct pool_worker *rig_hire(struct pool *pool, uint32_t slot)
{
    struct rig *rig = (struct rig *)pool;
    REQUIRE(slot >= 1 && slot <= RIG_SLOTS && !rig->workers[slot]);
    REQUIRE(pool->workers < pool->rules.max_size);
    rig->hires_tried++;
    if (!rig->hiring_fails)
        rig->workers[slot] = calloc(1, sizeof(struct pool_worker));
    return rig->workers[slot];
}

static inline void rig_run(struct pool *pool, struct pool_worker *worker, int64_t job)
{
    struct rig *rig = (struct rig *)pool;
    REQUIRE(rig->workers[worker->slot] == worker && worker->job == job);
    if (rig->on_run)
        rig->on_run(rig, job);
}

static inline void rig_retire(struct pool *pool, struct pool_worker *worker)
{
    struct rig *rig = (struct rig *)pool;
    REQUIRE(rig->workers[worker->slot] == worker && worker->job == 0);
    rig->workers[worker->slot] = NULL;
    free(worker);
}

static inline void rig_open(struct rig *rig, struct pool_rules rules)
{
    static const struct pool_actions actions = {
        .hire = rig_hire, .run = rig_run, .retire = rig_retire};
    *rig = (struct rig){.now = 1000};
    pool_init(&rig->pool, &actions, &rules);
}

static inline void rig_close(struct rig *rig)
{
    for (int slot = 1; slot <= RIG_SLOTS; slot++)
        free(rig->workers[slot]);
    pool_destroy(&rig->pool);
}

/* NULL if the job is not running. */
static inline struct pool_worker *rig_worker_of(const struct rig *rig, int64_t job)
{
    for (int slot = 1; slot <= RIG_SLOTS; slot++)
        if (rig->workers[slot] && rig->workers[slot]->job == job)
            return rig->workers[slot];
    return NULL;
}

static inline enum verdict rig_offer(struct rig *rig, struct offer offer)
{
    offer.ticket.id = ++rig->last_job;
    const enum verdict foreseen = pool_judge(&rig->pool, &offer);
    REQUIRE(pool_submit(&rig->pool, &offer, rig->now, &rig->evicted) == foreseen);
    return foreseen;
}

static inline enum verdict rig_submit(struct rig *rig, int32_t priority)
{
    return rig_offer(rig, (struct offer){.ticket.priority = priority, .caller_can_run = true});
}

static inline void rig_finish(struct rig *rig, int64_t job)
{
    struct pool_worker *worker = rig_worker_of(rig, job);
    REQUIRE(worker);
    pool_job_ended(&rig->pool, worker, rig->now);
}

static inline void rig_kill(struct rig *rig, struct pool_worker *worker, bool ran)
{
    rig->workers[worker->slot] = NULL;
    pool_worker_died(&rig->pool, worker, ran, rig->now);
    free(worker);
}

static inline void rig_resize(struct rig *rig, int64_t core_size, int64_t max_size)
{
    struct pool_rules rules = rig->pool.rules;
    rules.core_size = core_size;
    rules.max_size = max_size;
    pool_configure(&rig->pool, &rules, rig->now);
}

/* Lets time pass, and wakes the pool only when it asked to be woken. */
static inline void rig_advance(struct rig *rig, int64_t milliseconds)
{
    const int64_t end = rig->now + milliseconds;
    for (int64_t due; (due = pool_deadline(&rig->pool)) <= end;) {
        rig->now = due > rig->now ? due : rig->now;
        pool_tick(&rig->pool, rig->now);
        REQUIRE(pool_deadline(&rig->pool) > rig->now);
    }
    rig->now = end;
}

static inline struct ticket rig_head(const struct rig *rig)
{
    return queue_after(&rig->pool.queue, TICKET_START);
}
