#include "daemon/engine/machine.h"

#include <glob.h>
#include <stdlib.h>
#include <sys/param.h>

#include "common/cgroup.h"
#include "common/figures.h"
#include "common/pool_fields.h"

/* The least that `limit_of` gives for the daemon's cgroup and those above it, in either version. */
static int64_t least_above(const char *controller, int64_t (*limit_of)(const char *group))
{
    int64_t least = UNBOUNDED;
    for (int version = 1; version <= 2; version++) {
        AUTO_FREE char *group = cgroup_own(version == 1 ? controller : "");
        for (bool more = group != NULL; more; more = cgroup_go_up(group)) {
            const int64_t limit = limit_of(group);
            least = MIN(least, limit);
        }
    }
    return least;
}

static int64_t cpu_limit(const char *group)
{
    AUTO_BUFFER struct buffer both = {0};
    figures_read(group, "cpu.max", &both);
    const char *space = strchr(buffer_text(&both), ' ');
    const int64_t quota =
        space ? figures_find(&both, "", -1) : figures_get(group, "cpu.cfs_quota_us", "", -1);
    const int64_t period =
        space ? strtoll(space, NULL, 10) : figures_get(group, "cpu.cfs_period_us", "", 0);
    return quota > 0 && quota != UNBOUNDED && period > 0 ? quota * AMOUNT_ONE / period : UNBOUNDED;
}

int64_t machine_cpus(void)
{
    const int64_t allowed = pool_cpu_count() * AMOUNT_ONE, limit = least_above("cpu", cpu_limit);
    return MIN(allowed, limit);
}

static int64_t memory_limit(const char *group)
{
    return figures_get(group, "memory.max", "",
                       figures_get(group, "memory.limit_in_bytes", "", UNBOUNDED));
}

int64_t machine_memory(void)
{
    const int64_t total = figures_get("/proc", "meminfo", "MemTotal", SIZE_MAX_BYTES);
    const int64_t limit = least_above("memory", memory_limit);
    return MIN(total, limit);
}

/* Cache is not counted, since the kernel gives it up. */
static int64_t memory_left(const char *group)
{
    const int64_t limit = memory_limit(group);
    AUTO_BUFFER struct buffer text = {0};
    if (limit > SIZE_MAX_BYTES)
        return UNBOUNDED;
    figures_read(group, "memory.stat", &text);
    return limit - figures_find(&text, "total_rss", figures_find(&text, "anon", 0)) -
           figures_find(&text, "total_shmem", figures_find(&text, "shmem", 0));
}

int64_t machine_memory_available(void)
{
    const int64_t available = figures_get("/proc", "meminfo", "MemAvailable", SIZE_MAX_BYTES);
    const int64_t left = least_above("memory", memory_left);
    return MAX(MIN(available, left), 0);
}

/* NVIDIA's have a device each. Among AMD's nodes, those that are CPUs have no id. */
static int count_gpus(void)
{
    glob_t found = {0};
    glob("/dev/nvidia[0-9]*", 0, NULL, &found);
    int count = (int)found.gl_pathc;
    globfree(&found);
    found = (glob_t){0};
    if (count == 0)
        glob("/sys/class/kfd/kfd/topology/nodes/*", 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++)
        count += figures_get(found.gl_pathv[i], "gpu_id", "", 0) != 0;
    globfree(&found);
    return count;
}

/* As in CUDA, the list ends before an entry that names no device, such as -1. */
void machine_gpus(struct buffer *ids)
{
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    AUTO_FREE char *list = xstrdup(visible ? visible : "");
    char *rest = NULL;
    for (const char *id = strtok_r(list, ", ", &rest); id && strchr("0123456789GM", *id);
         id = strtok_r(NULL, ", ", &rest))
        buffer_append_word(ids, id);
    for (int id = 0, count = visible ? 0 : count_gpus(); id < count; id++)
        buffer_printf(ids, "%d%c", id, '\0');
}

/* The file has three averages, and then RUNNABLE/ALL. */
int64_t machine_load(void)
{
    AUTO_BUFFER struct buffer text = {0};
    figures_read("/proc", "loadavg", &text);
    char *next = NULL;
    const int64_t average = (int64_t)(strtod(buffer_text(&text), &next) * AMOUNT_ONE);
    for (int skipped = 0; skipped < 2; skipped++)
        next = strchrnul(next + (*next != '\0'), ' ');
    const int64_t others = (strtoll(next, NULL, 10) - 1) * AMOUNT_ONE;
    return MAX(average, others);
}
