#include "client/io/interrupt.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/eventfd.h>

#include "client/io/report.h"
#include "common/clock.h"

enum { DUPLICATE_MS = 500 };

static int event = -1;
static volatile sig_atomic_t pending;

static void on_signal(int number)
{
    int saved = errno;
    /* Ctrl-C also ends the reader of a pipe. */
    if (number != SIGPIPE || !pending)
        pending = number;
    eventfd_write(event, 1);
    errno = saved;
}

static void catch_signal(int number, bool even_if_ignored)
{
    if (event < 0 && (event = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) < 0)
        report_die(EX_UNAVAILABLE, "cannot watch for signals: %s", strerror(errno));
    struct sigaction before;
    sigaction(number, NULL, &before);
    /* Without SA_RESTART, so that a write to a stalled reader gives way. */
    if (even_if_ignored || before.sa_handler != SIG_IGN)
        sigaction(number, &(const struct sigaction){.sa_handler = on_signal}, NULL);
}

void interrupt_catch(void)
{
    catch_signal(SIGINT, true);
    catch_signal(SIGTERM, true);
    catch_signal(SIGHUP, false); /* nohup ignores it */
    signal(SIGPIPE, SIG_IGN);
}

void interrupt_catch_for_cleanup(void)
{
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP, SIGPIPE};
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        catch_signal(numbers[i], false);
}

void interrupt_raise(int number)
{
    signal(number, SIG_DFL);
    raise(number);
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
    static int64_t duplicates_until;
    eventfd_t count;
    eventfd_read(event, &count);
    int number = pending;
    pending = 0;
    int64_t now = clock_monotonic_ms();
    if (number == 0 || now < duplicates_until)
        return 0;
    duplicates_until = now + DUPLICATE_MS;
    return number;
}
