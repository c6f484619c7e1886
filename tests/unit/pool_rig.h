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
    struct pool pool;
    struct pool_worker *workers[RIG_SLOTS + 1];
    int64_t now, last_job, evicted;
    bool spawning_fails;
    int spawns_tried;
    void (*on_run)(struct rig *rig, int64_t job);
};

static inline struct pool_worker *rig_spawn(struct rig *rig)
{
    const uint32_t slot = pool_free_slot(&rig->pool);
    REQUIRE(slot >= 1 && slot <= RIG_SLOTS && (!rig->workers[slot] || rig->workers[slot]->removed));
    REQUIRE(rig->pool.workers < rig->pool.rules.max_size);
    rig->spawns_tried++;
    if (rig->spawning_fails) {
        pool_spawn_failed(&rig->pool, rig->now);
        return NULL;
    }
    struct pool_worker *worker = calloc(1, sizeof(*worker));
    worker->slot = slot;
    worker->starting = rig->pool.rules.allocates;
    pool_add_worker(&rig->pool, worker, rig->now);
    return rig->workers[slot] = worker;
}

static inline void rig_start(struct rig *rig, struct pool_action action)
{
    action.worker = action.worker ? action.worker : rig_spawn(rig);
    if (!action.worker)
        return;
    REQUIRE(rig->workers[action.worker->slot] == action.worker && action.worker->job == 0);
    pool_started(&rig->pool, &action);
    if (rig->on_run)
        rig->on_run(rig, action.ticket.id);
}

/* Retired workers are no longer counted, so their slots may be taken before they are handed over.
 */
static inline void rig_dispatch(struct rig *rig)
{
    const struct pool_worker *retired;
    TAILQ_FOREACH (retired, &rig->pool.retired, link)
        rig->workers[retired->slot] = NULL;
    for (struct pool_action action; (action = pool_next(&rig->pool, rig->now)).kind;) {
        if (action.kind == ACTION_START) {
            rig_start(rig, action);
        } else if (action.kind == ACTION_SPAWN) {
            rig_spawn(rig);
        } else {
            REQUIRE(action.worker->job == 0);
            if (rig->workers[action.worker->slot] == action.worker)
                rig->workers[action.worker->slot] = NULL;
            free(action.worker);
        }
    }
}

static inline void rig_open(struct rig *rig, struct pool_rules rules)
{
    *rig = (struct rig){.now = 1000};
    pool_init(&rig->pool, &rules, NULL);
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
    REQUIRE(pool_submit(&rig->pool, &offer, &rig->evicted) == foreseen);
    rig_dispatch(rig);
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
    rig_dispatch(rig);
}

static inline void rig_kill(struct rig *rig, struct pool_worker *worker, bool ran)
{
    rig->workers[worker->slot] = NULL;
    pool_worker_died(&rig->pool, worker, ran, rig->now);
    free(worker);
    rig_dispatch(rig);
}

static inline void rig_resize(struct rig *rig, int64_t core_size, int64_t max_size)
{
    struct pool_rules rules = rig->pool.rules;
    rules.core_size = core_size;
    rules.max_size = max_size;
    pool_configure(&rig->pool, &rules, rig->now);
    rig_dispatch(rig);
}

static inline void rig_prestart(struct rig *rig)
{
    pool_prestart(&rig->pool);
    rig_dispatch(rig);
}

static inline void rig_pause(struct rig *rig, bool paused)
{
    rig->pool.paused = paused;
    rig_dispatch(rig);
}

static inline void rig_shut_down(struct rig *rig, enum shutdown_mode mode)
{
    const bool stays_stopped = mode && rig->pool.shutdown == SHUTDOWN_NOW;
    rig->pool.shutdown = stays_stopped ? SHUTDOWN_NOW : mode;
    rig_dispatch(rig);
}

/* A job that was accepted for later becomes ready. */
static inline void rig_arrive(struct rig *rig, struct ticket ticket)
{
    rig->pool.waiting--;
    pool_enqueue(&rig->pool, ticket, NULL, false);
    rig_dispatch(rig);
}

/* Lets time pass, and wakes the pool only when it asked to be woken. */
static inline void rig_advance(struct rig *rig, int64_t milliseconds)
{
    const int64_t end = rig->now + milliseconds;
    for (int64_t due; (due = pool_deadline(&rig->pool)) <= end;) {
        rig->now = due > rig->now ? due : rig->now;
        rig_dispatch(rig);
        pool_expire_idle(&rig->pool, rig->now);
        rig_dispatch(rig);
        REQUIRE(pool_deadline(&rig->pool) > rig->now);
    }
    rig->now = end;
}

static inline struct ticket rig_head(const struct rig *rig)
{
    return dispatcher_after(rig->pool.dispatcher, TICKET_START);
}

/* Each worker's job by slot, - if it is idle or ? if it is starting, and then the queue: "1 - | 3
 * 4". */
static inline const char *rig_picture(const struct rig *rig)
{
    static char text[256];
    FILE *out = fmemopen(text, sizeof text, "w");

    for (int slot = 1; slot <= RIG_SLOTS; slot++)
        if (rig->workers[slot] && rig->workers[slot]->job)
            fprintf(out, "%ld ", (long)rig->workers[slot]->job);
        else if (rig->workers[slot])
            fputs(rig->workers[slot]->starting ? "? " : "- ", out);
    fputc('|', out);
    for (struct ticket at = rig_head(rig); at.id; at = dispatcher_after(rig->pool.dispatcher, at))
        fprintf(out, " %ld", (long)at.id);
    fclose(out);
    return text;
}
