#include "daemon/worker/settings.h"

#include <errno.h>
#include <linux/ioprio.h>
#include <linux/keyctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Gives up root for good. It makes the system calls itself, since libc would try to change the
 * threads of the parent, whose memory we share. */
static const char *become_user(const struct request *run)
{
    /* Otherwise the job could not open /dev/stdout. */
    if (fchown(STDOUT_FILENO, run->uid, run->gid) < 0 ||
        fchown(STDERR_FILENO, run->uid, run->gid) < 0)
        return "give the job its output pipes";
    /* Whoever inherits the daemon's session keyring can read its keys, root's and other jobs'.
     * Where keyrings are forbidden or absent, the job cannot use them either. */
    if (syscall(SYS_keyctl, KEYCTL_JOIN_SESSION_KEYRING, NULL) < 0 && errno != ENOSYS &&
        errno != EPERM)
        return "give the job a keyring of its own";
    if (syscall(SYS_setgroups, run->groups.length / sizeof(gid_t), run->groups.data) < 0 ||
        syscall(SYS_setresgid, run->gid, run->gid, run->gid) < 0 ||
        syscall(SYS_setresuid, run->uid, run->uid, run->uid) < 0)
        return "become the job's user";
    /* As at a login, so that the job finds its user's keys. */
    syscall(SYS_keyctl, KEYCTL_LINK, KEY_SPEC_USER_KEYRING, KEY_SPEC_SESSION_KEYRING);
    return NULL;
}

const char *settings_apply(const struct request *run)
{
    if (run->has_nice && setpriority(PRIO_PROCESS, 0, run->nice) < 0)
        return "apply worker.nice";
    if (run->io_priority && syscall(SYS_ioprio_set, IOPRIO_WHO_PROCESS, 0, run->io_priority) < 0)
        return "apply worker.io_class";
    if (CPU_COUNT(&run->cpus) > 0 && sched_setaffinity(0, sizeof run->cpus, &run->cpus) < 0)
        return "apply worker.cpus";
    for (size_t i = 0; i < COUNT_OF(run->limits); i++)
        if (run->limits[i].action[0] &&
            setrlimit((__rlimit_resource_t)run->limits[i].resource, &run->limits[i].value) < 0)
            return run->limits[i].action;
    return run->groups.length > 0 ? become_user(run) : NULL;
}
