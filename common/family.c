#include "common/family.h"

#include <errno.h>
#include <signal.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/spawn.h"

/* So that a job that sheds orphans without end cannot keep us from its timeout. */
#define REAP_BATCH 256
#define NAMED_MOST 5

static int child_events = -1;
/* Set only in a dedicated process, between runs: it is a subreaper and has no child. */
static bool settled;

static int open_child_events(void)
{
    sigset_t mask;

    sigemptyset(&mask);
    sigaddset(&mask, SIGCHLD);
    sigprocmask(SIG_BLOCK, &mask, NULL);
    signal(SIGCHLD, SIG_DFL); /* were it ignored, the kernel would discard statuses */
    if (child_events < 0)
        child_events = spawn_lift(signalfd(-1, &mask, SFD_CLOEXEC | SFD_NONBLOCK));
    return child_events;
}

int family_begin(struct family *family, bool dedicated)
{
    *family = (struct family){.dedicated = dedicated, .watching = settled, .extinct = true};
    if (settled)
        return child_events;
    if (open_child_events() < 0 || prctl(PR_SET_CHILD_SUBREAPER, 1) < 0)
        return -1;
    errno = -process_list_children(&family->strangers, getpid());
    family->watching = errno == 0;
    return family->watching ? child_events : -1;
}

void family_end(struct family *family)
{
    settled =
        family->dedicated && family->watching && family->extinct && family->strangers.count == 0;
    if (!family->dedicated)
        prctl(PR_SET_CHILD_SUBREAPER, 0);
    process_list_free(&family->strangers);
}

static struct process *find_stranger(const struct family *family, pid_t pid)
{
    for (size_t i = 0; i < family->strangers.count; i++)
        if (family->strangers.items[i].pid == pid)
            return &family->strangers.items[i];
    return NULL;
}

/* Our children that belong to the tree. */
static int list_roots(const struct family *family, struct process_list *roots)
{
    int result = process_list_children(roots, getpid());
    size_t kept = 0;

    for (size_t i = 0; i < roots->count; i++)
        if (!find_stranger(family, roots->items[i].pid))
            roots->items[kept++] = roots->items[i];
    roots->count = kept;
    return result;
}

static int64_t microseconds(struct timeval time)
{
    return (int64_t)time.tv_sec * 1000000 + time.tv_usec;
}

static void account(struct family *family, pid_t pid, int status, const struct rusage *usage,
                    struct outcome *outcome)
{
    struct process *stranger = find_stranger(family, pid);

    if (stranger) {
        *stranger = family->strangers.items[--family->strangers.count];
        return;
    }
    outcome->cpu_us += microseconds(usage->ru_utime) + microseconds(usage->ru_stime);
    outcome->max_rss_bytes = MAX(outcome->max_rss_bytes, (int64_t)usage->ru_maxrss * 1024);
    if (pid != family->main)
        return;
    family->main = 0;
    outcome->measured = true;
    outcome->exit_code = WIFEXITED(status) ? WEXITSTATUS(status) : -1;
    outcome->signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
}

void family_reap(struct family *family, struct outcome *outcome)
{
    struct signalfd_siginfo event;
    pid_t pid = 1;

    TEMP_FAILURE_RETRY(read(child_events, &event, sizeof event));
    for (int count = 0; pid > 0 && count < REAP_BATCH; count++) {
        struct rusage usage;
        int status;

        pid = wait4(-1, &status, WNOHANG | __WALL, &usage);
        if (pid > 0)
            account(family, pid, status, &usage, outcome);
    }
    family->backlog = pid > 0;
    family->extinct = pid < 0;
    if (pid == 0 && !family->main && family->strangers.count > 0) {
        AUTO_PROCESSES struct process_list roots = {0};

        family->extinct = list_roots(family, &roots) == 0 && roots.count == 0;
    }
}

void family_name(const struct family *family, struct buffer *out)
{
    AUTO_PROCESSES struct process_list members = {0};
    size_t count = 0;

    list_roots(family, &members);
    process_list_descend(&members);
    for (size_t i = 0; i < members.count; i++)
        if (!members.items[i].dead && count++ < NAMED_MOST)
            buffer_printf(out, "%s%s (pid %d)", count > 1 ? ", " : "", members.items[i].name,
                          members.items[i].pid);
    if (count > NAMED_MOST)
        buffer_printf(out, " and %zu more", count - NAMED_MOST);
}

bool family_signal(struct family *family, int number)
{
    AUTO_PROCESSES struct process_list members = {0};

    list_roots(family, &members);
    process_list_descend(&members);
    /* Even if /proc could not be read, the main process's group is known. */
    if (family->main)
        process_list_add(&members, &(struct process){.pid = family->main, .group = family->main});
    return process_list_signal(&members, number);
}
