#include "common/account.h"

#include <pwd.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/env.h"

void account_own(struct account *account)
{
    const struct passwd *entry = getpwuid(geteuid());
    *account = (struct account){
        .uid = geteuid(),
        .gid = getegid(),
        .name = entry ? xstrdup(entry->pw_name) : xasprintf("%u", geteuid()),
        .home = xstrdup(entry && entry->pw_dir[0] == '/' ? entry->pw_dir : "/"),
    };
    struct buffer *env = &account->login_env;
    env_add(env, "HOME", account->home);
    env_add(env, "USER", account->name);
    env_add(env, "LOGNAME", account->name);
    env_add(env, "SHELL", entry && entry->pw_shell[0] ? entry->pw_shell : "/bin/sh");
    env_add(env, "PATH", "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin");
}

void account_free(struct account *account)
{
    free(account->name);
    free(account->home);
    buffer_free(&account->login_env);
}
