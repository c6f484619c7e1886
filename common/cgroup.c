#include "common/cgroup.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "common/figures.h"

#define REMOVE_TRIES 20
#define REMOVE_PAUSE_US 1000

/* A line is NUMBER:CONTROLLERS:PATH. Version 2 lists no controller. */
char *cgroup_own(const char *controller)
{
    AUTO_BUFFER struct buffer text = {0};

    figures_read("/proc/self", "cgroup", &text);
    for (char *rest = text.data, *line; (line = strsep(&rest, "\n"));) {
        strsep(&line, ":");
        char *listed = strsep(&line, ":");

        for (const char *each; line && (each = strsep(&listed, ","));)
            if (strcmp(each, controller) == 0)
                return xasprintf(CGROUP_ROOT "%s%s%s", *controller ? "/" : "", controller, line);
    }
    return NULL;
}

bool cgroup_go_up(char *folder)
{
    char *slash = strrchr(folder + strlen(CGROUP_ROOT), '/');

    if (slash)
        *slash = '\0';
    return slash != NULL;
}

bool cgroup_write(const char *folder, const char *file, const char *text)
{
    AUTO_FREE char *path = xasprintf("%s/%s", folder, file);
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CLOEXEC);

    return fd >= 0 && write(fd, text, strlen(text)) >= 0;
}

bool cgroup_kill(const char *folder)
{
    return cgroup_write(folder, "cgroup.kill", "1");
}

void cgroup_move_all(const char *from, const char *to)
{
    AUTO_BUFFER struct buffer pids = {0};

    for (int tries = 0;
         tries < REMOVE_TRIES && figures_read(from, "cgroup.procs", &pids) == 0 && pids.length;
         tries++)
        for (char *rest = pids.data, *pid; (pid = strsep(&rest, "\n")) && *pid;)
            cgroup_write(to, "cgroup.procs", pid);
}

void cgroup_remove(const char *folder)
{
    for (int tries = 0; tries < REMOVE_TRIES && rmdir(folder) < 0 && errno == EBUSY; tries++) {
        cgroup_kill(folder);
        usleep(REMOVE_PAUSE_US);
    }
}
