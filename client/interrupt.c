#include "client/interrupt.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/eventfd.h>

#include "client/report.h"
#include "common/clock.h"

enum { ECHO_MS = 500 };

static int event = -1;
static volatile sig_atomic_t pending;

static void on_signal(int number)
{
    int saved = errno;
    pending = number;
    eventfd_write(event, 1);
    errno = saved;
}

void interrupt_catch(void)
{
    if (event >= 0)
        return;
    event = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (event < 0)
        report_die(EX_UNAVAILABLE, "cannot watch for signals: %s", strerror(errno));

    /* Without SA_RESTART, so that a write to a stalled reader gives way. */
    const struct sigaction action = {.sa_handler = on_signal};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    struct sigaction hangup;
    sigaction(SIGHUP, NULL, &hangup);
    if (hangup.sa_handler != SIG_IGN) /* by nohup */
        sigaction(SIGHUP, &action, NULL);
    signal(SIGPIPE, SIG_IGN);
}

int interrupt_fd(void)
{
    return event;
}

bool interrupt_is_pending(void)
{
    return pending != 0;
}

int interrupt_take(void)
{
    static int64_t echoes_until;
    eventfd_t count;
    eventfd_read(event, &count);
    int number = pending;
    pending = 0;
    int64_t now = clock_monotonic_ms();
    if (number == 0 || now < echoes_until)
        return 0;
    echoes_until = now + ECHO_MS;
    return number;
}
