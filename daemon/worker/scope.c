#include "daemon/worker/scope.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/cgroup.h"
#include "common/clock.h"
#include "common/env.h"
#include "common/tree.h"
#include "common/units.h"

#define LEAF "workers"
#define PATIENCE_MS 20000
#define PAUSE_US 20000
/* Another worker may be just making the scope, or the last may have just left it. */
#define REFUSALS_MOST 25

static size_t keep_line(void *line, UNUSED enum stream stream, const char *data, size_t length)
{
    last_line_feed(line, data, length);
    return length;
}

/* `arguments` are parted by spaces. A program of its own keeps libsystemd out of every worker. */
static bool call_manager(const char *arguments, struct last_line *said)
{
    AUTO_FREE char *line =
        xasprintf("busctl %s call org.freedesktop.systemd1 "
                  "/org/freedesktop/systemd1 org.freedesktop.systemd1.Manager %s",
                  geteuid() ? "--user" : "--system", arguments);
    AUTO_FREE char *runtime = xasprintf("/run/user/%u", geteuid());
    AUTO_BUFFER struct buffer words = {0}, env = {0};
    const struct tree_command command = {&words,
                                         &env,
                                         .cwd = "/",
                                         .merge_output = true,
                                         .timeout = PATIENCE_MS,
                                         .max_output = UNBOUNDED};
    struct outcome outcome;

    for (char *rest = line; rest;)
        buffer_append_word(&words, strsep(&rest, " "));
    env_add(&env, "XDG_RUNTIME_DIR", runtime);
    tree_run(&command, &(struct tree_host){said, .dedicated = true, .keep = keep_line}, &outcome);
    last_line_feed(said, outcome.reason, strlen(outcome.reason));
    return outcome.exit_code == 0;
}

static bool is_unit(const char *folder, const char *suffix)
{
    const char *dot = strrchr(folder, '.');

    return dot && strcmp(dot, suffix) == 0;
}

/* The scope shares the service's slice, and at a shutdown it is stopped after the service. Returns
 * how many properties that takes. Root's manager knows nothing of a user's units. */
static int follow_service(const char *own, struct buffer *properties)
{
    AUTO_FREE char *slice = xstrdup(own);

    if (!is_unit(own, ".service") || !cgroup_go_up(slice) || !is_unit(slice, ".slice") ||
        (geteuid() == 0) == (strstr(own, "/user@") != NULL))
        return 0;
    buffer_printf(properties, " Before as 1 %s Slice s %s", basename(own), basename(slice));
    return 2;
}

static bool ask_to_be_moved(const char *name, const char *own, struct last_line *said)
{
    AUTO_BUFFER struct buffer more = {0};
    const int count = 4 + follow_service(own, &more);
    AUTO_FREE char *attach =
        xasprintf("AttachProcessesToUnit ssau %s /" LEAF " 1 %d", name, getpid());
    AUTO_FREE char *start =
        xasprintf("StartTransientUnit ssa(sv)a(sa(sv)) %s fail %d PIDs au 1 %d Delegate b true "
                  "TasksMax t %llu CollectMode s inactive-or-failed%s 0",
                  name, count, getpid(), (unsigned long long)UINT64_MAX, buffer_text(&more));

    return call_manager(start, said) || call_manager(attach, said);
}

/* Moves on from the top of the scope, since only a group with no process can have controllers. */
static bool settle_in(const char *scope)
{
    AUTO_FREE char *leaf = xasprintf("%s/" LEAF, scope);

    if ((mkdir(leaf, 0755) < 0 && errno != EEXIST) || !cgroup_write(leaf, "cgroup.procs", "0") ||
        !cgroup_write(scope, "cgroup.subtree_control", "+memory"))
        return false;
    cgroup_write(scope, "cgroup.subtree_control", "+cpu"); /* older managers keep it from users */
    return true;
}

const char *scope_join(const char *name, struct last_line *said)
{
    static char *scope;
    const int64_t deadline = clock_monotonic_ms() + PATIENCE_MS;
    bool asked = false;

    for (int refusals = 0; !scope && refusals < REFUSALS_MOST && clock_monotonic_ms() < deadline;) {
        AUTO_FREE char *own = cgroup_own("");
        char *found = own ? strstr(own, name) : NULL;

        if (found) {
            found[strlen(name)] = '\0';
            if (settle_in(own))
                return scope = xstrdup(own);
            *said = (struct last_line){0};
            last_line_feed(said, strerror(errno), strlen(strerror(errno)));
        } else if (!asked) {
            asked = own && ask_to_be_moved(name, own, said);
        }
        refusals += found || !asked;
        usleep(PAUSE_US);
    }
    return scope;
}
