#include "common/account.h"

#include <grp.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/env.h"

void account_from(struct account *account, const struct passwd *entry)
{
    *account = (struct account){
        .uid = entry->pw_uid,
        .gid = entry->pw_gid,
        .name = xstrdup(entry->pw_name),
        .home = xstrdup(entry->pw_dir && entry->pw_dir[0] == '/' ? entry->pw_dir : "/"),
    };
    struct buffer *env = &account->login_env;
    env_add(env, "HOME", account->home);
    env_add(env, "USER", account->name);
    env_add(env, "LOGNAME", account->name);
    env_add(env, "SHELL", entry->pw_shell && entry->pw_shell[0] ? entry->pw_shell : "/bin/sh");
    env_add(env, "PATH", "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin");
}

void account_own(struct account *account)
{
    AUTO_FREE char *number = xasprintf("%u", geteuid());
    const struct passwd nameless = {.pw_name = number, .pw_uid = geteuid(), .pw_gid = getegid()};
    const struct passwd *entry = getpwuid(geteuid());
    account_from(account, entry ? entry : &nameless);
}

bool account_check_name(const char *name, struct error *error)
{
    if (*name == '@')
        return getgrnam(name + 1) ||
               error_set(error, ERROR_NOT_FOUND, "there is no group \"%.80s\"", name + 1);
    return getpwnam(name) || error_set(error, ERROR_NOT_FOUND, "there is no user \"%.80s\"%s", name,
                                       getgrnam(name) ? "; a group is written with @" : "");
}

void account_free(struct account *account)
{
    free(account->groups);
    free(account->name);
    free(account->home);
    buffer_free(&account->login_env);
}
