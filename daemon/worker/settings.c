#include "daemon/worker/settings.h"

#include <errno.h>
#include <linux/ioprio.h>
#include <linux/keyctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

static const char *const limit_actions[RLIM_NLIMITS] = {
    [RLIMIT_NOFILE] = "apply worker.limits.nofile", [RLIMIT_AS] = "apply worker.limits.as",
    [RLIMIT_CPU] = "apply worker.limits.cpu",       [RLIMIT_CORE] = "apply worker.limits.core",
    [RLIMIT_FSIZE] = "apply worker.limits.fsize",   [RLIMIT_NPROC] = "apply worker.limits.nproc",
    [RLIMIT_STACK] = "apply worker.limits.stack",
};

static const char *apply_limit(const struct link_limit *limit)
{
    struct rlimit values = {limit->soft, limit->hard};
    const char *action = limit_actions[(uint64_t)limit->resource % RLIM_NLIMITS];

    if (setrlimit((__rlimit_resource_t)limit->resource, &values) == 0)
        return NULL;
    return action ? action : "apply worker.limits";
}

const char *settings_apply(const struct link_settings *settings)
{
    if (settings->has_nice && setpriority(PRIO_PROCESS, 0, settings->nice) < 0)
        return "apply worker.nice";
    if (settings->io_priority &&
        syscall(SYS_ioprio_set, IOPRIO_WHO_PROCESS, 0, settings->io_priority) < 0)
        return "apply worker.io_class";
    if (settings->has_cpus && sched_setaffinity(0, sizeof settings->cpus, &settings->cpus) < 0)
        return "apply worker.cpus";
    for (size_t i = 0; i < settings->limit_count; i++) {
        const char *action = apply_limit(&settings->limits[i]);

        if (action)
            return action;
    }
    return NULL;
}

/* By system call, since libc would try to change the threads of the parent whose memory we share.
 */
const char *settings_become_user(const struct link_run *run, const struct buffer *groups)
{
    if (groups->length == 0)
        return NULL;
    /* Otherwise the job could not open /dev/stdout. */
    if (fchown(STDOUT_FILENO, run->uid, run->gid) < 0 ||
        fchown(STDERR_FILENO, run->uid, run->gid) < 0)
        return "give the job its output pipes";
    /* Whoever inherits the daemon's session keyring can read its keys, root's and other jobs'.
     * Where keyrings are forbidden or absent, the job cannot use them either. */
    if (syscall(SYS_keyctl, KEYCTL_JOIN_SESSION_KEYRING, NULL) < 0 && errno != ENOSYS &&
        errno != EPERM)
        return "give the job a keyring of its own";
    if (syscall(SYS_setgroups, groups->length / sizeof(gid_t), groups->data) < 0 ||
        syscall(SYS_setresgid, run->gid, run->gid, run->gid) < 0 ||
        syscall(SYS_setresuid, run->uid, run->uid, run->uid) < 0)
        return "become the job's user";
    /* As at a login, so that the job finds its user's keys. */
    syscall(SYS_keyctl, KEYCTL_LINK, KEY_SPEC_USER_KEYRING, KEY_SPEC_SESSION_KEYRING);
    return NULL;
}
