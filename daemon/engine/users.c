#include "daemon/engine/users.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "common/limits.h"
#include "common/text.h"
#include "daemon/engine/job_counts.h"
#include "daemon/store/users.h"

static struct user cached; /* the other user who was last asked about */
static int64_t changes;

int64_t users_changes(void)
{
    return changes;
}

void users_close(void)
{
    user_free(&cached);
}

bool users_are_invited(void)
{
    const struct hosted_pool *pool;
    POOLS_FOREACH (pool)
        if (pool->defined && pool->settings.allow.length)
            return true;
    return false;
}

/* NULL if the user has never been looked up. */
static const struct user *known(int64_t uid)
{
    return (cached.name.length && cached.uid == uid) || store_user_load(engine->store, uid, &cached)
               ? &cached
               : NULL;
}

bool users_may_connect(int64_t uid)
{
    return engine->account.uid == 0 && (users_are_invited() || known(uid));
}

void users_remember(const struct lookup *lookup)
{
    if (!lookup->account.group_count)
        return;
    cached.uid = lookup->uid;
    buffer_set_text(&cached.name, lookup->account.name);
    buffer_set_text(&cached.home, lookup->account.home);
    buffer_set(&cached.groups, lookup->groups.data, lookup->groups.length);
    changes += !engine->failure && store_user_save(engine->store, &cached);
}

bool users_take_prefix(int64_t *uid, const char **name)
{
    const char *slash = strrchr(*name, '/');
    if (!slash || !users_is_owner(*uid))
        return true;
    AUTO_BUFFER struct buffer user = {0};
    buffer_set(&user, *name, (size_t)(slash - *name));
    *name = slash + 1;
    return strcmp(buffer_text(&user), engine->account.name) == 0 ||
           (*uid = store_user_by_name(engine->store, &user)) != 0;
}

const char *users_name(int64_t uid)
{
    static char number[24];
    if (users_is_owner(uid))
        return engine->account.name;
    const struct user *user = known(uid);
    if (user)
        return user->name.data;
    snprintf(number, sizeof(number), "%lld", (long long)uid);
    return number;
}

/* An account that never connected has no jobs, and may be a mistake for one that has. */
bool users_select(int64_t viewer, const char *name, int64_t *uid, struct error *error)
{
    AUTO_BUFFER struct buffer text = {0};
    buffer_set_text(&text, name);
    const bool is_number = !name[strspn(name, "0123456789")];
    const int64_t named = store_user_by_name(engine->store, &text);
    *uid = strcmp(name, users_name(viewer)) == 0 ? viewer
           : named                               ? named
           : is_number                           ? strtoll(name, NULL, 10)
                                                 : ANY_USER;
    if (*uid != viewer && !users_is_owner(viewer))
        return error_set(error, ERROR_DENIED, "user: only root may name another user");
    return *uid != ANY_USER ||
           error_set(error, ERROR_NOT_FOUND, "no user \"%.80s\" has used this daemon", name);
}

const char *users_home(int64_t uid)
{
    const struct user *user = users_is_owner(uid) ? NULL : known(uid);
    return user ? user->home.data : engine->account.home;
}

static bool names(const char *entry, const struct user *user)
{
    return *entry == '@' ? buffer_has_word(&user->groups, entry + 1)
                         : strcmp(entry, user->name.data) == 0;
}

static bool is_allowed(int64_t uid, const struct hosted_pool *pool)
{
    if (users_is_owner(uid))
        return true;
    const struct user *user = known(uid);
    WORDS_FOREACH (entry, &pool->settings.allow)
        if (user && names(entry, user))
            return true;
    return false;
}

static void list_allowed_pools(int64_t uid, struct buffer *list)
{
    AUTO_BUFFER struct buffer pools = {0};
    const struct hosted_pool *pool;
    POOLS_FOREACH (pool)
        if (pool->defined && is_allowed(uid, pool))
            buffer_append_word(&pools, pool->name);
    text_list(list, &pools);
}

bool users_check_allowed(int64_t uid, const struct hosted_pool *pool, struct error *error)
{
    if (is_allowed(uid, pool))
        return true;
    AUTO_BUFFER struct buffer others = {0};
    list_allowed_pools(uid, &others);
    return error_set(error, ERROR_DENIED, "user %s is not in the `allow` of pool %s, %s%s",
                     users_name(uid), pool->name,
                     others.length ? "but may use " : "nor of any other", buffer_text(&others));
}

bool users_check_any_pool(int64_t uid, struct error *error)
{
    AUTO_BUFFER struct buffer pools = {0};
    list_allowed_pools(uid, &pools);
    return pools.length || error_set(error, ERROR_DENIED,
                                     "user %s is not in the `allow` of any pool", users_name(uid));
}

bool users_check_grace(int64_t uid, const struct hosted_pool *pool, const struct job_spec *spec,
                       struct error *error)
{
    const int64_t most = MAX(pool->settings.defaults.kill_grace, LIMIT_KILL_GRACE_OF_USER);
    return users_is_owner(uid) || spec->kill_grace <= most ||
           error_set(error, ERROR_DENIED, "kill_grace: only root may give more than %s in pool %s",
                     duration_format(most).text, pool->name);
}

bool users_have_room(int64_t uid)
{
    return job_counts->unfinished < LIMIT_UNFINISHED_JOBS &&
           job_counts_unfinished_of(uid) < engine->config->daemon.max_jobs_per_user;
}

bool users_check_room(int64_t uid, struct error *error)
{
    if (users_have_room(uid))
        return true;
    if (job_counts->unfinished >= LIMIT_UNFINISHED_JOBS)
        return error_set(error, ERROR_REJECTED, "the daemon has its limit of %d unfinished jobs",
                         LIMIT_UNFINISHED_JOBS);
    return error_set(error, ERROR_REJECTED,
                     "user %s has %lld unfinished jobs, and max_jobs_per_user is %lld",
                     users_name(uid), (long long)job_counts_unfinished_of(uid),
                     (long long)engine->config->daemon.max_jobs_per_user);
}
