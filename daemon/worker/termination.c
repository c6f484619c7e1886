#include "daemon/worker/termination.h"

#include <poll.h>
#include <signal.h>
#include <stddef.h>
#include <sys/signalfd.h>

static int descriptor = -1;

void termination_catch(void)
{
    sigset_t mask;

    sigemptyset(&mask);
    sigaddset(&mask, SIGTERM);
    sigaddset(&mask, SIGHUP);
    sigaddset(&mask, SIGINT);
    descriptor = signalfd(-1, &mask, SFD_CLOEXEC);
    if (descriptor >= 0)
        sigprocmask(SIG_BLOCK, &mask, NULL);
}

int termination_descriptor(void)
{
    return descriptor;
}

bool termination_wait(int within_ms)
{
    return poll(&(struct pollfd){.fd = descriptor, .events = POLLIN}, 1, within_ms) > 0;
}
