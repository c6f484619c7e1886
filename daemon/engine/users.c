#include "daemon/engine/users.h"

#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "common/limits.h"
#include "common/text.h"
#include "daemon/engine/jobs.h"
#include "daemon/engine/schedules.h"

bool users_are_invited(const struct engine *engine)
{
    const struct hosted_pool *pool;
    TAILQ_FOREACH (pool, &engine->pools, link)
        if (pool->defined && pool->settings.allow.length)
            return true;
    return false;
}

/* NULL if the user has never been looked up. */
static const struct user *known(struct engine *engine, int64_t uid)
{
    struct user *last = &engine->last_user;
    return (last->name.length && last->uid == uid) || store_user_load(engine->store, uid, last)
               ? last
               : NULL;
}

bool users_may_connect(struct engine *engine, int64_t uid)
{
    return engine->account.uid == 0 && (users_are_invited(engine) || known(engine, uid));
}

void users_remember(struct engine *engine, const struct lookup *lookup)
{
    struct user *user = &engine->last_user;
    if (!lookup->account.group_count)
        return;
    user->uid = lookup->uid;
    buffer_set_text(&user->name, lookup->account.name);
    buffer_set_text(&user->home, lookup->account.home);
    buffer_set(&user->groups, lookup->groups.data, lookup->groups.length);
    if (!engine->failing.now && store_user_save(engine->store, user))
        schedules_review(engine);
}

bool users_take_prefix(struct engine *engine, int64_t *uid, const char **name)
{
    const char *slash = strrchr(*name, '/');
    if (!slash || !users_is_owner(engine, *uid))
        return true;
    AUTO_BUFFER struct buffer user = {0};
    buffer_set(&user, *name, (size_t)(slash - *name));
    *name = slash + 1;
    return strcmp(buffer_text(&user), engine->account.name) == 0 ||
           (*uid = store_user_by_name(engine->store, &user)) != 0;
}

const char *users_name(struct engine *engine, int64_t uid)
{
    static char number[24];
    if (users_is_owner(engine, uid))
        return engine->account.name;
    const struct user *user = known(engine, uid);
    if (user)
        return user->name.data;
    snprintf(number, sizeof(number), "%lld", (long long)uid);
    return number;
}

const char *users_home(struct engine *engine, int64_t uid)
{
    const struct user *user = users_is_owner(engine, uid) ? NULL : known(engine, uid);
    return user ? user->home.data : engine->account.home;
}

static bool names(const char *entry, const struct user *user)
{
    if (*entry != '@')
        return strcmp(entry, user->name.data) == 0;
    WORDS_FOREACH (group, &user->groups)
        if (strcmp(entry + 1, group) == 0)
            return true;
    return false;
}

static bool is_allowed(struct engine *engine, int64_t uid, const struct hosted_pool *pool)
{
    if (users_is_owner(engine, uid))
        return true;
    const struct user *user = known(engine, uid);
    WORDS_FOREACH (entry, &pool->settings.allow)
        if (user && names(entry, user))
            return true;
    return false;
}

static void list_allowed_pools(struct engine *engine, int64_t uid, struct buffer *list)
{
    AUTO_BUFFER struct buffer pools = {0};
    const struct hosted_pool *pool;
    TAILQ_FOREACH (pool, &engine->pools, link)
        if (pool->defined && is_allowed(engine, uid, pool))
            buffer_append_word(&pools, pool->name);
    text_list(list, &pools);
}

bool users_check_allowed(struct engine *engine, int64_t uid, const struct hosted_pool *pool,
                         struct error *error)
{
    if (is_allowed(engine, uid, pool))
        return true;
    AUTO_BUFFER struct buffer others = {0};
    list_allowed_pools(engine, uid, &others);
    return error_set(error, ERROR_DENIED, "user %s is not in the `allow` of pool %s, %s%s",
                     users_name(engine, uid), pool->name,
                     others.length ? "but may use " : "nor of any other", buffer_text(&others));
}

bool users_check_any_pool(struct engine *engine, int64_t uid, struct error *error)
{
    const struct hosted_pool *pool;
    TAILQ_FOREACH (pool, &engine->pools, link)
        if (pool->defined && is_allowed(engine, uid, pool))
            return true;
    return error_set(error, ERROR_DENIED, "user %s is not in the `allow` of any pool",
                     users_name(engine, uid));
}

bool users_check_grace(const struct engine *engine, int64_t uid, const struct hosted_pool *pool,
                       const struct job_spec *spec, struct error *error)
{
    const int64_t most = MAX(pool->settings.defaults.kill_grace, LIMIT_KILL_GRACE_OF_USER);
    return users_is_owner(engine, uid) || spec->kill_grace <= most ||
           error_set(error, ERROR_DENIED, "kill_grace: only root may give more than %s in pool %s",
                     duration_format(most).text, pool->name);
}

bool users_have_room(struct engine *engine, int64_t uid)
{
    return engine->counts.unfinished < LIMIT_UNFINISHED_JOBS &&
           jobs_unfinished_of(engine, uid) < engine->config->daemon.max_jobs_per_user;
}

bool users_check_room(struct engine *engine, int64_t uid, struct error *error)
{
    if (users_have_room(engine, uid))
        return true;
    if (engine->counts.unfinished >= LIMIT_UNFINISHED_JOBS)
        return error_set(error, ERROR_REJECTED, "the daemon has its limit of %d unfinished jobs",
                         LIMIT_UNFINISHED_JOBS);
    return error_set(error, ERROR_REJECTED,
                     "user %s has %lld unfinished jobs, and max_jobs_per_user is %lld",
                     users_name(engine, uid), (long long)jobs_unfinished_of(engine, uid),
                     (long long)engine->config->daemon.max_jobs_per_user);
}
