#include "common/fault.h"

#ifdef POOLD_FAULTS

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/process.h"

struct fault {
    char name[64], action[16];
    long when; /* 0 for every time */
    long passes;
};

static struct fault faults[16];
static size_t fault_count;

static bool in_worker;
static pid_t daemon_pid;
static uint64_t daemon_ticks;

/* A mistyped fault aborts, or its test would pass without testing anything. */
__attribute__((constructor)) static void read_faults(void)
{
    const char *text = getenv("POOLD_FAULT");

    while (text && *text) {
        struct fault *fault = &faults[fault_count];
        char when[16];
        int used = 0;

        if (fault_count++ == COUNT_OF(faults) ||
            sscanf(text, "%63[^:,]:%15[0-9*]:%15[^,]%n", fault->name, when, fault->action, &used) !=
                3)
            abort();
        fault->when = strtol(when, NULL, 10);
        text += used + (text[used] == ',');
    }
}

void fault_meet_daemon(int socket)
{
    struct ucred peer = {0};
    socklen_t length = sizeof peer;

    in_worker = true;
    if (fault_count == 0 || getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &length) < 0)
        return;
    daemon_pid = peer.pid;
    daemon_ticks = process_start_ticks(peer.pid);
}

/* Returns once it is dead, so that it sees nothing of what follows. */
static void kill_daemon(void)
{
    if (!in_worker)
        raise(SIGKILL);
    while (daemon_ticks && process_start_ticks(daemon_pid) == daemon_ticks &&
           process_signal(daemon_pid, SIGKILL))
        usleep(1000);
}

static void kill_workers(void)
{
    AUTO_PROCESSES struct process_list children = {0};

    process_list_children(&children, getpid());
    for (size_t i = 0; i < children.count; i++)
        process_signal(children.items[i].pid, SIGKILL);
}

static bool act(const char *action)
{
    if (strcmp(action, "fail") == 0)
        return true;
    if (strcmp(action, "stop") == 0) {
        raise(SIGSTOP);
    } else if (strcmp(action, "kill") == 0) {
        raise(SIGKILL);
    } else if (strcmp(action, "kill-daemon") == 0) {
        kill_daemon();
    } else if (strcmp(action, "kill-both") == 0) {
        if (in_worker)
            kill_daemon();
        else
            kill_workers();
        raise(SIGKILL);
    } else {
        abort();
    }
    return false;
}

static bool may_act(void)
{
    const char *path = getenv("POOLD_FAULT_ONCE");

    /* mknod needs no descriptor, so this works when they have run out. */
    return !path || mknod(path, S_IFREG | 0600, 0) == 0;
}

bool fault_point(const char *name)
{
    bool fails = false;

    for (struct fault *fault = faults; fault < faults + fault_count; fault++) {
        if (strcmp(fault->name, name) != 0)
            continue;
        if ((++fault->passes == fault->when || fault->when == 0) && may_act())
            fails |= act(fault->action);
    }
    return fails;
}

#endif
