#include "daemon/worker/meter.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "common/cgroup.h"
#include "common/clock.h"
#include "common/figures.h"
#include "common/outcome_reason.h"
#include "common/units.h"
#include "common/usage.h"
#include "daemon/worker/scope.h"

/* The pause between samples is a share of the job's age, up to the first limit if the samples
 * decide something, and else the second. It is also many times the CPU time of a sample. */
#define AGE_SHARE 8
#define PAUSE_URGENT_MS 100
#define PAUSE_MOST_MS 1000
#define COST_FACTOR 20
/* About what a program and its libraries map. */
#define FEW_FILES_BYTES (32 << 20)
#define WEIGHT_OF_ONE_CPU 100
#define WEIGHT_MOST 10000

static bool set_number(const char *group, const char *file, int64_t number)
{
    AUTO_FREE char *text = xasprintf("%lld", (long long)number);

    return cgroup_write(group, file, text);
}

/* A kernel may lack swap accounting, and a manager may withhold the CPU controller. */
static bool set_limits(const char *group, const struct request *run)
{
    if (run->needs.cpus)
        set_number(group, "cpu.weight",
                   MAX(MIN(run->needs.cpus * WEIGHT_OF_ONE_CPU / AMOUNT_ONE, WEIGHT_MOST), 1));
    if (!run->needs.memory)
        return true;
    set_number(group, "memory.swap.max", 0);
    set_number(group, "memory.oom.group", 1);
    return set_number(group, "memory.max", run->needs.memory);
}

static void make_group(struct meter *meter, const char *scope)
{
    const struct wire_header *header = &meter->run->header;
    const int length = snprintf(meter->group, RECORD_GROUP_BYTES, "%s/job-%lld.%lld", scope,
                                (long long)header->job, (long long)header->attempt);
    AUTO_FREE char *processes = xasprintf("%s/cgroup.procs", meter->group);

    errno = ENAMETOOLONG;
    if (length < RECORD_GROUP_BYTES && (mkdir(meter->group, 0755) == 0 || errno == EEXIST) &&
        chmod(meter->group, 0755) == 0 && set_limits(meter->group, meter->run))
        meter->processes = open(processes, O_WRONLY | O_CLOEXEC);
    if (meter->processes >= 0)
        return;
    snprintf(meter->trouble, sizeof meter->trouble, "%s", strerror(errno));
    if (length < RECORD_GROUP_BYTES)
        rmdir(meter->group);
    memset(meter->group, 0, RECORD_GROUP_BYTES);
}

static int64_t count_faults(void)
{
    struct rusage usage = {0};

    getrusage(RUSAGE_CHILDREN, &usage);
    return usage.ru_minflt;
}

void meter_begin(struct meter *meter, const struct request *run, struct record *record)
{
    *meter = (struct meter){run, record->group, .processes = -1};
    if (run->scope.length > 0) {
        struct last_line said = {0};
        const char *scope = scope_join(run->scope.data, &said);

        if (scope)
            make_group(meter, scope);
        else
            snprintf(meter->trouble, sizeof meter->trouble, "%.*s", (int)sizeof meter->trouble - 1,
                     *said.text ? said.text : "systemd did not move the worker");
    }
    if (!run->needs.any)
        return;
    meter->began_at = clock_monotonic_ms();
    meter->faults = count_faults();
}

bool meter_enter(const struct meter *meter)
{
    return meter->processes < 0 || write(meter->processes, "0", 1) == 1;
}

static struct usage usage_of_group(const char *group)
{
    AUTO_BUFFER struct buffer text = {0};

    figures_read(group, "memory.stat", &text);
    const int64_t shared = figures_find(&text, "shmem", 0);
    return (struct usage){
        .memory = figures_find(&text, "anon", 0) + shared,
        .files =
            figures_find(&text, "file", 0) - shared + figures_find(&text, "slab_reclaimable", 0),
    };
}

/* The quick count is never too low, so the exact one is needed only for a new peak, or for the
 * daemon to act on. */
static struct usage usage_of_processes(const struct meter *meter)
{
    const struct usage quick = usage_below(getpid(), SIZE_MAX, false);

    return quick.processes > 1 && (quick.memory > meter->peak || meter->run->needs.learned)
               ? usage_below(getpid(), SIZE_MAX, true)
               : quick;
}

static bool is_over(const struct meter *meter, int64_t memory)
{
    return !*meter->group && meter->run->needs.memory && memory > meter->run->needs.memory;
}

bool meter_sample(struct meter *meter)
{
    const struct request *run = meter->run;
    const int64_t began = clock_cpu_ms();
    struct usage usage = *meter->group ? usage_of_group(meter->group) : usage_of_processes(meter);

    /* Between vfork and exec, a child seems to have all of its parent's memory again. */
    if (usage.processes > 1 && is_over(meter, usage.memory)) {
        usleep(TREE_FIRST_TICK_MS * 1000);
        usage = usage_of_processes(meter);
    }
    meter->memory = usage.memory;
    meter->peak = MAX(meter->peak, usage.memory);
    meter->files = MAX(meter->files, usage.files);
    const bool urgent = run->needs.learned || (run->needs.memory && !*meter->group);
    const int64_t now = clock_monotonic_ms();
    const int64_t least = MAX(clock_cpu_ms() - began - 1, 0) * COST_FACTOR;
    meter->pause =
        MIN((now - meter->began_at) / AGE_SHARE, urgent ? PAUSE_URGENT_MS : PAUSE_MOST_MS);
    meter->pause = MAX(meter->pause, MAX(least, TREE_FIRST_TICK_MS));
    return !is_over(meter, usage.memory);
}

/* The kernel's peak counts the cache. That can be taken off, unless some of it has gone since. */
static void read_group(struct meter *meter, struct outcome *outcome)
{
    const char *group = meter->group;
    const struct usage last = usage_of_group(group);
    const int64_t peak = figures_get(group, "memory.peak", "", 0) - MAX(last.files, meter->files);
    const bool killed = figures_get(group, "memory.events", "oom_kill", 0) > 0;

    if (last.files + FEW_FILES_BYTES > meter->files)
        meter->peak = MAX(meter->peak, peak);
    outcome->cpu_us = figures_get(group, "cpu.stat", "usage_usec", outcome->cpu_us);
    if (killed && figures_get(group, "memory.events", "oom", 0) == 0)
        outcome_add_reason(outcome, "the machine ran out of memory, and the kernel killed %s",
                           meter->run->needs.memory ? "it" : "a process of it");
    else if (killed && outcome->ending <= ENDING_NOT_RUN)
        outcome->ending = ENDING_OVER_MEMORY;
}

/* The largest process may have peaked between two samples, but the kernel's figure for it counts
 * mapped files. Those come in many pages to a fault, so the faults bound the rest. */
static void read_largest_process(struct meter *meter, const struct outcome *outcome)
{
    const int64_t faulted = (count_faults() - meter->faults) * sysconf(_SC_PAGESIZE);

    if (meter->files < FEW_FILES_BYTES)
        meter->peak = MAX(meter->peak, MIN(outcome->max_rss_bytes - meter->files, faulted));
}

void meter_end(struct meter *meter, struct outcome *outcome)
{
    const struct request *run = meter->run;

    if (!run->needs.any)
        return;
    if (*meter->group) {
        read_group(meter, outcome);
        close_pointee(&meter->processes);
        AUTO_FREE char *own = outcome->left_running ? cgroup_own("") : NULL;
        if (own)
            cgroup_move_all(meter->group, own);
        cgroup_remove(meter->group);
        memset(meter->group, 0, RECORD_GROUP_BYTES);
    } else {
        read_largest_process(meter, outcome);
    }
    outcome->peak_memory = outcome->measured ? MAX(meter->peak, 1) : 0;
    if (outcome->ending == ENDING_OVER_MEMORY)
        outcome_add_reason(outcome, CLAUSE_OVER_MEMORY " the %s that %s, and was killed",
                           size_format(run->needs.memory).text,
                           run->needs.any == NEEDS_ONLY_CEILING
                               ? "its pool's ceilings.memory allows"
                           : run->needs.learned ? "there is"
                                                : "it asked for");
    outcome->scope_failed = *meter->trouble != '\0';
    if (outcome->scope_failed)
        outcome_add_reason(outcome, "it could get no cgroup (%s), so its memory was sampled",
                           meter->trouble);
}
