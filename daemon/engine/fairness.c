#include "daemon/engine/fairness.h"

#include <stdlib.h>
#include <sys/param.h>

#include "common/clock.h"
#include "common/env.h"
#include "daemon/engine/resources.h"
#include "daemon/engine/users.h"
#include "daemon/store/recent_use.h"

#define SAVE_EVERY_MS 5000
#define SAVE_ON_GROWTH 1.25

static int64_t share_of(const struct hosted_pool *pool, int64_t uid)
{
    const struct buffer *shares = &pool->settings.shares;
    const char *share = shares->length ? env_find(shares, users_name(uid)) : NULL;
    return share ? strtoll(share, NULL, 10) : 1;
}

/* Returns whether the queue was emptied. */
static bool configure(struct hosted_pool *pool)
{
    static const enum turn_kind kinds[] = {
        [FAIR_NONE] = TURNS_NONE, [FAIR_USER] = TURNS_USER, [FAIR_BATCH] = TURNS_BATCH};
    const struct pool_settings *settings = &pool->settings;
    const int64_t running = settings->ceilings.running_per_user;
    const struct turn_rules rules = {kinds[settings->fair], settings->fair_half_life,
                                     running == UNBOUNDED ? 0 : running,
                                     settings->backend != BACKEND_LOCAL};
    const struct turns *turns = dispatcher_turns(pool->core.dispatcher);
    struct pool_user *user;
    LIST_FOREACH (user, &turns->users, link) {
        user->use.share = share_of(pool, user->uid);
        if (user->running && turns->rules.kind != TURNS_USER)
            user->use.at = clock_wall_ms();
    }
    pool->turns_as_of = pool->settings_changes;
    return dispatcher_configure(pool->core.dispatcher, &rules);
}

void fairness_load(struct hosted_pool *pool)
{
    configure(pool);
}

static void enqueue_anew(void *context, const struct job *job)
{
    struct hosted_pool *pool = context;
    struct need need;
    if (job_state(job) == STATE_QUEUED && pools_of_job(job) == pool)
        dispatcher_add(pool->core.dispatcher, job_ticket(job),
                       resources_need_of(job, &pool->settings, &need), job->evictable);
}

void fairness_review(struct hosted_pool *pool)
{
    const bool had_jobs = pool_queued(&pool->core) > 0;
    if (pool->turns_as_of != pool->settings_changes && configure(pool) && had_jobs)
        store_jobs_unfinished(engine->store, enqueue_anew, pool);
    turns_advance(dispatcher_turns(pool->core.dispatcher), ledger->now);
}

struct pool_user *fairness_user(const struct hosted_pool *pool, int64_t uid)
{
    struct turns *turns = dispatcher_turns(pool->core.dispatcher);
    struct pool_user *user = turns_find_user(turns, (uint32_t)uid);
    if (user)
        return user;
    user = turns_add_user(turns, (uint32_t)uid);
    user->use.share = share_of(pool, uid);
    store_recent_use_load(engine->store, pool->name, user);
    return user;
}

/* Asking for a part of a CPU buys no more turns, since the job takes a worker all the same. */
void fairness_count(const struct job *job, int64_t sign)
{
    if (job_state(job) > STATE_RUNNING)
        return;
    const struct hosted_pool *pool = pools_of_job(job);
    struct turns *turns = dispatcher_turns(pool->core.dispatcher);
    struct pool_user *user = fairness_user(pool, job->uid);
    if (job_state(job) < STATE_RUNNING) {
        user->unstarted += sign;
        return;
    }
    /* At start-up it has no time yet, so jobs that ran on are charged from the last save. */
    if (turns->now)
        turns->now = clock_wall_ms();
    else if (!user->use.at)
        user->use.at = clock_wall_ms();
    turns_count_running(turns, user, MAX(job->spec.cpus, AMOUNT_ONE), sign);
}

void fairness_save(const struct job *job)
{
    const struct hosted_pool *pool = pools_of_job(job);
    struct pool_user *user =
        pool->settings.fair == FAIR_USER ? fairness_user(pool, job->uid) : NULL;
    if (!user || (llabs(user->use.at - user->saved.at) < SAVE_EVERY_MS &&
                  user->use.amount <= user->saved.amount * SAVE_ON_GROWTH))
        return;
    user->saved = user->use;
    store_recent_use_save(engine->store, pool->name, user);
}
