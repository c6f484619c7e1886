#include "daemon/worker/node.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/timerfd.h>

#include "common/clock.h"
#include "daemon/worker/node_attempt.h"
#include "daemon/worker/spool_files.h"

/* The pause between two looks for a job grows by a share of itself, within these. */
#define PAUSE_SHARE 8
#define PAUSE_LEAST_US 300
#define PAUSE_MOST_US 250000

/* The spool takes the place of the record. Until here, stderr is the report. */
static bool set_descriptors(void)
{
    closefrom(WORKER_FD_RECORD);
    return open("/dev/null", O_RDWR | O_CLOEXEC) == WORKER_FD_RECORD &&
           dup2(WORKER_FD_RECORD, STDIN_FILENO) >= 0 && dup2(WORKER_FD_RECORD, STDERR_FILENO) >= 0;
}

static bool watch(int epoll, int fd)
{
    return epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &(struct epoll_event){.events = EPOLLIN}) == 0;
}

/* Slurm sends CONT before each TERM. */
static bool set_signals(struct node *node)
{
    static const int kept[] = {SIGTERM, SIGCHLD, SIGCONT, SIGPIPE, SIGXFSZ};
    sigset_t mask;

    sigfillset(&mask);
    sigprocmask(SIG_SETMASK, &mask, NULL);
    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);
    for (size_t i = 0; i < COUNT_OF(kept); i++)
        sigdelset(&mask, kept[i]);
    node->signals = signalfd(-1, &mask, SFD_CLOEXEC | SFD_NONBLOCK);
    sigemptyset(&mask);
    sigaddset(&mask, SIGTERM);
    node->termination = signalfd(-1, &mask, SFD_CLOEXEC);
    node->timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
    node->either = epoll_create1(EPOLL_CLOEXEC);
    return node->termination >= 0 && watch(node->either, node->signals) &&
           watch(node->either, node->timer);
}

/* False if a signal has come. */
static bool rest(const struct node *node, int64_t microseconds)
{
    struct pollfd fds[] = {{.fd = node->termination, .events = POLLIN},
                           {.fd = node->signals, .events = POLLIN}};

    return ppoll(fds, COUNT_OF(fds), &(struct timespec){.tv_nsec = microseconds * 1000}, NULL) <= 0;
}

static void run_many(struct node *node, const char *folder, int64_t lease)
{
    struct spool_name last = {0}, next;
    int64_t heard_at = clock_monotonic_ms(), seen = 0, touched_at = 0;

    for (int64_t pause = 0; rest(node, pause) && clock_monotonic_ms() - heard_at < lease;) {
        pause = MIN(MAX(pause + pause / PAUSE_SHARE, PAUSE_LEAST_US), PAUSE_MOST_US);
        node_show_life(node, folder);
        const bool read = spool_read_next(folder, &next, &touched_at);
        if (!read && spool_is_missing())
            return;
        if (read && strcmp(next.text, last.text) != 0) {
            AUTO_FREE char *attempt = xasprintf("%s/%s", folder, next.text);

            if (!node_attempt_run(node, attempt, &(struct outcome){0}))
                return;
            last = next;
            pause = PAUSE_LEAST_US;
            seen = ~touched_at;
        }
        if (touched_at != seen)
            heard_at = clock_monotonic_ms();
        seen = touched_at;
    }
}

int node_run(char *const arguments[3])
{
    const char *folder = arguments[0];
    struct node node = {.beat = MAX(strtoll(arguments[1], NULL, 10), 1)};
    const int64_t lease = strtoll(arguments[2], NULL, 10);
    struct outcome outcome = {.exit_code = -1};

    prctl(PR_SET_NAME, WORKER_PROGRAM);
    umask(077);
    if (!set_descriptors() || !set_signals(&node))
        return EXIT_FAILURE;
    node.is_reused = lease > 0;
    if (node.is_reused) {
        node_report_start(folder);
        run_many(&node, folder, lease);
        node_report_done(folder, true);
        return EXIT_SUCCESS;
    }
    node_attempt_run(&node, folder, &outcome);
    return outcome.signal          ? 128 + outcome.signal
           : outcome.exit_code < 0 ? EXIT_FAILURE
                                   : outcome.exit_code;
}
