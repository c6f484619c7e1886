#include "client/io/raw_mode.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <termios.h>

#include "client/io/interrupt.h"
#include "client/io/report.h"
#include "common/units.h"

static struct raw_mode mode;
static struct termios original;
static sigset_t while_waiting, caught;
static volatile sig_atomic_t entered;

static void enter(void)
{
    struct termios raw = original;
    if (mode.whole)
        cfmakeraw(&raw);
    raw.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
    raw.c_cc[VMIN] = 1;
    raw.c_cc[VTIME] = 0;
    tcsetattr(mode.fd, TCSANOW, &raw);
    entered = true;
    if (mode.entered)
        mode.entered();
}

static void leave(void)
{
    if (!entered)
        return;
    entered = false;
    tcsetattr(mode.fd, TCSANOW, &original);
    if (mode.left)
        mode.left();
}

static void on_fatal(int number)
{
    leave();
    interrupt_raise(number);
}

/* These come only during raw_mode_poll(), which they end. */
static void on_nonfatal(int number)
{
    const int saved = errno;
    if (number == SIGTSTP) {
        leave();
        raise(SIGSTOP);
    }
    if (number != SIGWINCH)
        enter();
    errno = saved;
}

static void catch_signals(void)
{
    static const int nonfatal[] = {SIGWINCH, SIGTSTP, SIGCONT};
    static const int harmless[] = {SIGCHLD, SIGURG, SIGTTIN, SIGTTOU};
    sigset_t held;
    sigemptyset(&held);
    sigfillset(&caught);
    for (size_t i = 0; i < COUNT_OF(harmless); i++)
        sigdelset(&caught, harmless[i]);
    for (size_t i = 0; i < COUNT_OF(nonfatal); i++)
        sigaddset(&held, nonfatal[i]);
    sigprocmask(SIG_BLOCK, &held, &while_waiting);
    for (int number = 1; number < NSIG; number++) {
        struct sigaction action;
        if (sigaction(number, NULL, &action) != 0 || action.sa_handler != SIG_DFL)
            sigdelset(&caught, number);
        if (sigismember(&caught, number) != 1)
            continue;
        action.sa_handler = sigismember(&held, number) ? on_nonfatal : on_fatal;
        sigaction(number, &action, NULL);
    }
}

void raw_mode_begin(struct raw_mode wanted)
{
    static bool registered;
    mode = wanted;
    tcgetattr(mode.fd, &original);
    report_before_dying(leave);
    registered = registered || atexit(leave) == 0;
    catch_signals();
    enter();
}

void raw_mode_end(void)
{
    leave();
    for (int number = 1; number < NSIG; number++)
        if (sigismember(&caught, number) == 1)
            signal(number, SIG_DFL);
    sigprocmask(SIG_SETMASK, &while_waiting, NULL);
}

int raw_mode_poll(struct pollfd *fds, nfds_t count, int64_t ms)
{
    const struct timespec wait = {ms / 1000, ms % 1000 * 1000000};
    return ppoll(fds, count, ms == UNBOUNDED ? NULL : &wait, &while_waiting);
}
