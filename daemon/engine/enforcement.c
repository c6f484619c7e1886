#include "daemon/engine/enforcement.h"

#include <stdio.h>
#include <unistd.h>

#include "common/cgroup.h"
#include "common/figures.h"
#include "common/hash.h"
#include "common/log.h"
#include "daemon/engine/context.h"

static const char *obstacle;

static const char *find_obstacle(void)
{
    const uid_t uid = engine->account.uid;
    AUTO_FREE char *runtime = uid ? xasprintf("/run/user/%u", uid) : xstrdup("/run");
    AUTO_FREE char *manager = xasprintf("%s/systemd/private", runtime);
    AUTO_FREE char *bus = xasprintf("%s/%s", runtime, uid ? "bus" : "dbus/system_bus_socket");
    AUTO_FREE char *group =
        uid ? xasprintf(CGROUP_ROOT "/user.slice/user-%u.slice/user@%u.service", uid, uid)
            : xstrdup(CGROUP_ROOT);
    AUTO_BUFFER struct buffer controllers = {0};
    if (!engine->config->daemon.cgroups)
        return "daemon.cgroups is false";
    if (access(manager, F_OK) < 0)
        return uid ? "no systemd manager runs for this user" : "systemd does not run here";
    if (access(bus, F_OK) < 0)
        return "there is no D-Bus on which to ask systemd for a cgroup";
    figures_read(group, "cgroup.controllers", &controllers);
    return strstr(buffer_text(&controllers), "memory")
               ? NULL
               : "systemd has no memory controller of cgroup v2 to delegate";
}

void enforcement_apply_config(void)
{
    obstacle = find_obstacle();
}

void enforcement_note_failure(const char *reason)
{
    if (!obstacle)
        log_warning("jobs' memory is sampled until the next reload; a job's record says: %s",
                    reason);
    obstacle = obstacle ? obstacle : "a worker could get no cgroup; the log says why";
}

const char *enforcement_scope(void)
{
    static char name[48];
    const char *folder = engine->paths->state_dir;
    snprintf(name, sizeof(name), "poold-jobs-%012llx.scope",
             (unsigned long long)hash_bytes(folder, strlen(folder)) >> 16);
    return obstacle ? NULL : name;
}

const char *enforcement_obstacle(void)
{
    return obstacle;
}
