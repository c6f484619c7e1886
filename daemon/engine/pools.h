/* The pools that the daemon hosts: each a core pool, its settings and what was changed live. These
 * functions start and end no worker; the next dispatch does what follows from them. */
#pragma once

#include "daemon/core/pool.h"
#include "daemon/engine/blocked.h"
#include "daemon/engine/overrides.h"
#include "daemon/engine/stats.h"
#include "daemon/engine/throttle.h"

struct hosted_pool {
    struct pool core;
    char *name;
    bool defined; /* false once it has left the config: it then keeps its jobs and starts none */
    bool added;   /* by a client, and not by the config */
    struct pool_settings settings;
    int64_t settings_changes;
    int64_t turns_as_of; /* see fairness.h */
    struct overrides overrides;
    struct pool_stats stats;
    struct blocked_line blocked;
    struct throttle throttle;
    /* While it has workers; see ahead.h. */
    struct window *window;
    struct board *board;
};

#define POOLS_FOREACH(pool) for ((pool) = pools_after(NULL); (pool); (pool) = pools_after(pool))

/* In the config's order. NULL comes before the first and after the last. */
struct hosted_pool *pools_after(const struct hosted_pool *pool);
/* NULL if there is none. */
struct hosted_pool *pools_find(const char *name);
/* The same, with an error that suggests the nearest name. */
struct hosted_pool *pools_require(const char *name, struct error *error);
/* The pool of a stored job, which is hosted even if it is not in the config. */
struct hosted_pool *pools_of_job(const struct job *job);
/* Rises when a pool may have begun to take jobs that it refused before. */
int64_t pools_openings(void);

static inline struct ticket job_ticket(const struct job *job)
{
    return (struct ticket){job->id, (int32_t)job->spec.priority, (uint32_t)job->uid, job->batch};
}

/* To be called when a waiting job joins the queue. */
void pools_note_freed(struct hosted_pool *pool);

/* Why the pool starts no jobs though it is not paused, or NULL. */
const char *pools_trouble(const struct hosted_pool *pool);
/* Notes why it has no worker; "" once it has one. Returns whether it had such a note already. */
bool pools_set_trouble(struct hosted_pool *pool, const char *trouble);

/* Live changes, which are stored. pools_set() changes all the given settings or none. */
bool pools_set(struct hosted_pool *pool, const struct pool_settings *given, struct error *error);
void pools_reset_settings(struct hosted_pool *pool);
void pools_set_paused(struct hosted_pool *pool, bool paused);
void pools_set_shutdown(struct hosted_pool *pool, enum shutdown_mode mode);

/* Hosts a pool with these resolved settings, under its live changes. A new one is frozen. */
struct hosted_pool *pools_define(const char *name, const struct pool_settings *from_file,
                                 struct buffer *warnings);
/* Brings the pools in line with the engine's config. Others are left undefined. */
void pools_apply_config(struct buffer *warnings);
/* Freezes the pools that may start nothing, and lets the others go. */
void pools_update_frozen(void);
/* At the end of a turn: stores counters, drops pools that are gone and empty, and sets the timer.
 */
void pools_end_turn(void);
void pools_unload(void);
