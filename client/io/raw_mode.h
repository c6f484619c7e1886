/* Taking keys from a terminal one by one. It is restored at exit, on any signal that can be caught
 * and would end the process, and for as long as that is suspended. */
#pragma once

#include <poll.h>
#include <stdbool.h>
#include <stdint.h>

struct raw_mode {
    int fd;     /* if it is no terminal, only the two functions apply */
    bool whole; /* Ctrl-C and the like are keys too, and output is passed on as it is */
    /* Optional. Each may be called from a signal handler. */
    void (*entered)(void);
    void (*left)(void);
};

void raw_mode_begin(struct raw_mode wanted);
void raw_mode_end(void);
/* As poll(), for up to so long; UNBOUNDED for ever. It also ends, with -1, when the window changes
 * its size, and when the process goes on after a suspension. */
int raw_mode_poll(struct pollfd *fds, nfds_t count, int64_t ms);
