#include "daemon/backend/subprocess.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/param.h>

#include "common/env.h"

/* A descriptor that must move up would be overwritten before its turn, so it is first copied to a
 * number above all the others. */
static int add_actions(posix_spawn_file_actions_t *actions, const struct subprocess *child)
{
    const int *fds = child->fds;
    int result = child->cwd ? posix_spawn_file_actions_addchdir_np(actions, child->cwd) : 0;
    int spare = child->fd_count;

    for (int fd = 0; fd < child->fd_count; fd++)
        spare = MAX(spare, fds[fd] + 1);
    for (int fd = 0; result == 0 && fd < child->fd_count; fd++)
        if (fds[fd] >= 0 && fds[fd] < fd)
            result = posix_spawn_file_actions_adddup2(actions, fds[fd], spare + fd);
    for (int fd = 0; result == 0 && fd < child->fd_count; fd++)
        if (fds[fd] < 0)
            result = posix_spawn_file_actions_addopen(actions, fd, "/dev/null",
                                                      fd ? O_WRONLY : O_RDONLY, 0);
        else
            result =
                posix_spawn_file_actions_adddup2(actions, fds[fd] < fd ? spare + fd : fds[fd], fd);
    return result ? result : posix_spawn_file_actions_addclosefrom_np(actions, child->fd_count);
}

int subprocess_start(const struct subprocess *child, pid_t *pid)
{
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t all, none;

    for (const char *const *name = child->inherited; *name; name++)
        if (getenv(*name))
            env_add(child->env, *name, getenv(*name));
    AUTO_FREE char **argv = buffer_vector(child->words);
    AUTO_FREE char **envp = buffer_vector(child->env);
    /* sigfillset() leaves out libc's own signals, which the child would then ignore. */
    memset(&all, 0xff, sizeof all);
    sigemptyset(&none);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes,
                             POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSIGMASK);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawn_file_actions_init(&actions);
    int result = add_actions(&actions, child);
    if (result == 0)
        result = posix_spawnp(pid, child->program, &actions, &attributes, argv, envp);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return result;
}
