/* What tree_run() is to run, and the callbacks that it makes. */
#pragma once

#include <poll.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "common/buffer.h"
#include "common/outcome.h"

#define TREE_WATCH_MAX 20

#define TREE_FIRST_TICK_MS 5

struct tree;

/* What may change while a command runs. */
struct tree_timing {
    /* Pauses do not count. It may be UNBOUNDED; 0 means that nothing has changed. */
    int64_t timeout;
    int64_t ceiling; /* the same, but pauses count */
    int64_t paused;
};

struct tree_command {
    const struct buffer *words; /* the first is looked up on the PATH of `env` */
    const struct buffer *env;   /* K=V words: the whole environment */
    const struct buffer *input; /* NULL or empty: /dev/null */
    const char *input_file;     /* if set and not empty, the path to read instead */
    const char *cwd;
    bool cwd_optional; /* if it cannot be entered, run in / */
    mode_t umask;
    /* Unless 0, the slave of a terminal: its stdout, its stderr and, with no input, its stdin. The
     * host reads the master, and passes that on with tree_feed(). */
    int terminal;
    bool merge_output;
    bool dies_with_parent;                   /* the main process is killed if the caller dies */
    int64_t timeout, kill_grace, max_output; /* each may be UNBOUNDED */
    int64_t leftovers;                       /* enum leftovers */
};

/* The caller's callbacks. Only one of `keep` and `open_log` is required. */
struct tree_host {
    void *context;
    /* Saves system calls. The caller promises that its other descriptors close on exec, that it
     * starts no other children, handles or ignores no signal, and has /dev/null as its stdin. */
    bool dedicated;

    /* Takes the next bytes of a stream's log, at most 64 KiB, and returns how many it kept. Fewer
     * than `length` cuts the stream there; its tail is still offered at the end. */
    size_t (*keep)(void *context, enum stream stream, const char *data, size_t length);
    /* Instead of `keep`: called on a stream's first byte for a file, which the run fills and
     * closes. Negative on failure. The stream is cut if the state folder's disk runs low. */
    int (*open_log)(void *context, enum stream stream);

    /* With `open_log`: short output that comes just before the end goes in the outcome instead. */
    bool holds_short_output;
    /* Before each wait: fills in up to TREE_WATCH_MAX descriptors, and returns how many. */
    size_t (*watch)(void *context, struct pollfd *fds);
    /* After a wait in which any of them had an event. Timeouts stand still while this blocks. */
    void (*ready)(void *context, struct tree *tree, const struct pollfd *fds, size_t count);

    /* Called once all the processes have ended, while tree_feed() still works. */
    void (*ended)(void *context, struct tree *tree);
    /* Read at the start, and after each `ready`. */
    const struct tree_timing *timing;

    /* Called now and then, the first time just after the start. Returns the milliseconds until the
     * next call. */
    int64_t (*tick)(void *context, struct tree *tree);
    /* Called whenever everything is sent KILL. True if that reaches other users' processes too. */
    bool (*kill)(void *context);

    /* Called in the vfork child, in its new session and before it looks at any path, so it may
     * only make system calls. Returns NULL, or with errno set what could not be done, such as
     * "set the nice value". */
    const char *(*prepare)(void *context);
};
