/* The pools that the daemon hosts: each a core pool, its settings and what was changed live. */
#pragma once

#include "daemon/core/pool.h"
#include "daemon/engine/engine.h"
#include "daemon/engine/stats.h"

struct hosted_pool {
    struct pool core;
    TAILQ_ENTRY(hosted_pool) link;
    struct engine *engine;
    char *name;
    bool defined; /* false once it has left the config: it then keeps its jobs and starts none */
    struct pool_settings from_file, settings;
    json_t *overrides;
    struct pool_counters saved;
    bool barred;       /* its queue waits for a sweep */
    char trouble[256]; /* why the last worker did not start */
    TAILQ_HEAD(, blocker) blocked;
    int64_t blocked_count;
    struct sweep cancelling; /* after a shutdown now */
    struct pool_stats stats;
    struct {
        bool defined, outdated_settings;
        enum pool_state state;
    } announced; /* as of the last turn */
};

#define HOSTED(pool) CONTAINER_OF(pool, struct hosted_pool, core)

/* NULL if there is none. */
struct hosted_pool *pools_find(const struct engine *engine, const char *name);
/* The same, with an error that suggests the nearest name. */
struct hosted_pool *pools_require(const struct engine *engine, const char *name,
                                  struct error *error);
/* The pool of a stored job, which is hosted even if it is not in the config. */
struct hosted_pool *pools_of_job(struct engine *engine, const struct job *job);
/* Why the pool starts no jobs though it is not paused, or NULL. */
const char *pools_trouble(const struct hosted_pool *pool);

/* Brings the pools in line with the engine's config. New ones are held. */
void pools_apply_config(struct engine *engine, struct buffer *warnings);
/* Holds the pools that may start nothing, and lets the others go. */
void pools_update_holds(struct engine *engine);
/* Once a turn: stores counters, drops pools that are gone and empty, and sets the timer. */
void pools_settle(struct engine *engine);
void pools_unload(struct engine *engine);

/* Puts resolved settings in force, and takes them. */
void pools_configure(struct hosted_pool *pool, struct pool_settings *settings);
/* Stores the live changes. */
void pools_save(const struct hosted_pool *pool);
