#include "common/descendants.h"

#include <errno.h>
#include <signal.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/spawn.h"

/* Limits one round of reaping, so that an endless stream of orphans cannot delay the timeout. */
#define REAP_BATCH 256
#define DESCRIBED_MAX 5

static int child_events = -1;
/* Set only in a dedicated process, between runs: it is a subreaper and has no child. */
static bool still_set_up;

static int open_child_events(void)
{
    sigset_t mask;

    sigemptyset(&mask);
    sigaddset(&mask, SIGCHLD);
    sigprocmask(SIG_BLOCK, &mask, NULL);
    signal(SIGCHLD, SIG_DFL); /* were it ignored, the kernel would discard statuses */
    if (child_events < 0)
        child_events = spawn_avoid_stdio(signalfd(-1, &mask, SFD_CLOEXEC | SFD_NONBLOCK));
    return child_events;
}

int descendants_begin(struct descendants *descendants, bool dedicated)
{
    *descendants =
        (struct descendants){.dedicated = dedicated, .watching = still_set_up, .all_ended = true};
    if (still_set_up)
        return child_events;
    if (open_child_events() < 0 || prctl(PR_SET_CHILD_SUBREAPER, 1) < 0)
        return -1;
    errno = -process_list_children(&descendants->unrelated, getpid());
    descendants->watching = errno == 0;
    return descendants->watching ? child_events : -1;
}

void descendants_end(struct descendants *descendants)
{
    still_set_up = descendants->dedicated && descendants->watching && descendants->all_ended &&
                   descendants->unrelated.count == 0;
    if (!descendants->dedicated)
        prctl(PR_SET_CHILD_SUBREAPER, 0);
    process_list_free(&descendants->unrelated);
    process_list_free(&descendants->suspended);
}

static struct process *find_unrelated(const struct descendants *descendants, pid_t pid)
{
    for (size_t i = 0; i < descendants->unrelated.count; i++)
        if (descendants->unrelated.items[i].pid == pid)
            return &descendants->unrelated.items[i];
    return NULL;
}

/* Our children that belong to the tree. */
static int list_roots(const struct descendants *descendants, struct process_list *roots)
{
    int result = process_list_children(roots, getpid());
    size_t kept = 0;

    for (size_t i = 0; i < roots->count; i++)
        if (!find_unrelated(descendants, roots->items[i].pid))
            roots->items[kept++] = roots->items[i];
    roots->count = kept;
    return result;
}

static void list_all(const struct descendants *descendants, struct process_list *processes)
{
    list_roots(descendants, processes);
    process_list_descend(processes);
}

static int64_t microseconds(struct timeval time)
{
    return (int64_t)time.tv_sec * 1000000 + time.tv_usec;
}

static void record_exit(struct descendants *descendants, pid_t pid, int status,
                        const struct rusage *usage, struct outcome *outcome)
{
    struct process *unrelated = find_unrelated(descendants, pid);

    if (unrelated) {
        *unrelated = descendants->unrelated.items[--descendants->unrelated.count];
        return;
    }
    outcome->cpu_us += microseconds(usage->ru_utime) + microseconds(usage->ru_stime);
    outcome->max_rss_bytes = MAX(outcome->max_rss_bytes, (int64_t)usage->ru_maxrss * 1024);
    if (pid != descendants->main)
        return;
    descendants->main = 0;
    outcome->measured = true;
    outcome->exit_code = WIFEXITED(status) ? WEXITSTATUS(status) : -1;
    outcome->signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
}

void descendants_reap(struct descendants *descendants, struct outcome *outcome)
{
    struct signalfd_siginfo event;
    pid_t pid = 1;

    TEMP_FAILURE_RETRY(read(child_events, &event, sizeof event));
    for (int count = 0; pid > 0 && count < REAP_BATCH; count++) {
        struct rusage usage;
        int status;

        pid = wait4(-1, &status, WNOHANG | __WALL, &usage);
        if (pid > 0)
            record_exit(descendants, pid, status, &usage, outcome);
    }
    descendants->backlog = pid > 0;
    descendants->all_ended = pid < 0;
    if (pid == 0 && !descendants->main && descendants->unrelated.count > 0) {
        AUTO_PROCESSES struct process_list roots = {0};

        descendants->all_ended = list_roots(descendants, &roots) == 0 && roots.count == 0;
    }
}

void descendants_describe(const struct descendants *descendants, struct buffer *out)
{
    AUTO_PROCESSES struct process_list processes = {0};
    size_t count = 0;

    list_all(descendants, &processes);
    for (size_t i = 0; i < processes.count; i++)
        if (!processes.items[i].dead && count++ < DESCRIBED_MAX)
            buffer_printf(out, "%s%s (pid %d)", count > 1 ? ", " : "", processes.items[i].name,
                          processes.items[i].pid);
    if (count > DESCRIBED_MAX)
        buffer_printf(out, " and %zu more", count - DESCRIBED_MAX);
}

bool descendants_signal(struct descendants *descendants, int number)
{
    AUTO_PROCESSES struct process_list processes = {0};

    list_all(descendants, &processes);
    /* Even if /proc could not be read, the main process's group is known. */
    if (descendants->main)
        process_list_add(&processes,
                         &(struct process){.pid = descendants->main, .group = descendants->main});
    return process_list_signal(&processes, number);
}

/* A shell puts each of its jobs in a group of its own. */
static bool would_be_seen_to_stop(const struct process *process)
{
    struct process parent;

    return process->parent != getpid() && process_read(process->parent, &parent) == 0 &&
           !parent.stopped && parent.group != process->group;
}

void descendants_note_stopped(struct descendants *descendants)
{
    AUTO_PROCESSES struct process_list processes = {0};

    list_all(descendants, &processes);
    descendants->suspended.count = 0;
    for (size_t i = 0; i < processes.count; i++)
        if (processes.items[i].stopped && processes.items[i].group != descendants->main)
            process_list_add(&descendants->suspended, &processes.items[i]);
}

void descendants_stop(struct descendants *descendants, bool patient)
{
    AUTO_PROCESSES struct process_list processes = {0};
    bool all = true;

    list_all(descendants, &processes);
    for (size_t i = 0; i < processes.count; i++) {
        const struct process *process = &processes.items[i];

        if (process->stopped || process->dead)
            continue;
        if (patient && would_be_seen_to_stop(process))
            all = false;
        else
            process_signal(process->pid, SIGSTOP);
    }
    if (all) /* through their groups, it reaches those forked since the listing */
        process_list_signal(&processes, SIGSTOP);
}

static bool is_listed(const struct process_list *list, const struct process *process)
{
    for (size_t i = 0; i < list->count; i++)
        if (list->items[i].pid == process->pid &&
            list->items[i].start_ticks == process->start_ticks)
            return true;
    return false;
}

/* The list has parents before their children. */
void descendants_continue(struct descendants *descendants)
{
    AUTO_PROCESSES struct process_list processes = {0};

    list_all(descendants, &processes);
    for (size_t i = processes.count; i-- > 0;)
        if (!is_listed(&descendants->suspended, &processes.items[i]))
            process_signal(processes.items[i].pid, SIGCONT);
}
