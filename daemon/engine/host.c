#include "daemon/engine/host.h"

#include <errno.h>
#include <fcntl.h>
#include <pwd.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/env.h"
#include "common/hash.h"

#define BOOT_ID "/proc/sys/kernel/random/boot_id"

bool host_boot(int64_t *boot, struct error *error)
{
    char id[64];
    AUTO_CLOSE int fd = open(BOOT_ID, O_RDONLY | O_CLOEXEC);
    const ssize_t length = fd < 0 ? -1 : read(fd, id, sizeof(id));
    if (length < 0)
        return error_set(error, ERROR_UNAVAILABLE, "cannot read " BOOT_ID ": %s", strerror(errno));
    *boot = (int64_t)(hash_bytes(id, (size_t)length) >> 1) | 1;
    return true;
}

void host_account(struct account *account, struct buffer *login_env)
{
    const struct passwd *entry = getpwuid(geteuid());
    *account = (struct account){
        .uid = geteuid(),
        .gid = getegid(),
        .name = entry ? xstrdup(entry->pw_name) : xasprintf("%u", geteuid()),
        .home = xstrdup(entry && entry->pw_dir[0] == '/' ? entry->pw_dir : "/"),
        .shell = xstrdup(entry && entry->pw_shell[0] ? entry->pw_shell : "/bin/sh"),
    };
    env_add(login_env, "HOME", account->home);
    env_add(login_env, "USER", account->name);
    env_add(login_env, "LOGNAME", account->name);
    env_add(login_env, "SHELL", account->shell);
    env_add(login_env, "PATH", "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin");
}

void host_account_free(struct account *account)
{
    free(account->name);
    free(account->home);
    free(account->shell);
}
