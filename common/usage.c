#include "common/usage.h"

#include <errno.h>
#include <stdio.h>
#include <sys/param.h>
#include <unistd.h>

#include "common/figures.h"

static void add_memory(struct usage *usage, pid_t pid, bool exact)
{
    AUTO_BUFFER struct buffer text = {0};
    char folder[32];

    snprintf(folder, sizeof folder, "/proc/%d", pid);
    figures_read(folder, "status", &text);
    const int64_t files = figures_find(&text, "RssFile", 0);
    int64_t memory = figures_find(&text, "RssAnon", 0) + figures_find(&text, "RssShmem", 0) +
                     figures_find(&text, "VmSwap", 0);
    if (exact) {
        const int result = figures_read(folder, "smaps_rollup", &text);
        if (result != -EACCES && result != -EPERM) /* with any other error, it has ended */
            memory = figures_find(&text, "Pss_Anon", 0) + figures_find(&text, "Pss_Shmem", 0) +
                     figures_find(&text, "SwapPss", 0);
    }
    usage->memory += memory;
    usage->files = MAX(usage->files, files);
}

struct usage usage_below(pid_t ancestor, size_t most, bool exact)
{
    AUTO_PROCESSES struct process_list list = {0};
    struct usage usage = {0};

    process_list_children(&list, ancestor);
    for (; usage.processes < MIN(list.count, most); usage.processes++) {
        const struct process process = list.items[usage.processes];

        usage.cpu_us += process.cpu_ticks * 1000000 / sysconf(_SC_CLK_TCK);
        add_memory(&usage, process.pid, exact);
        process_list_children(&list, process.pid);
    }
    return usage;
}
