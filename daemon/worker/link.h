/* What the daemon and a worker say to each other, over a Unix stream socket.
 *
 *   daemon                      worker
 *   RUN                    ->                  once the start is committed
 *   STOP, SIGNAL           ->
 *                          <-   ENDED
 *                          <-   DECLINED       instead, if it could start no process; then it exits
 *   ADOPT                  ->                  first on a new connection
 *                          <-   HELLO          and ENDED, when or if it has; else it hangs up
 *
 * A worker can outlive the daemon that started it, so a change to any layout needs a new
 * LINK_VERSION. Either side hangs up on a version that it does not know, and the worker's record
 * then tells the result. */
#pragma once

#include <sched.h>
#include <stdint.h>

#include "common/outcome.h"

#define LINK_VERSION 1
#define LINK_BODY_MAX (64 << 20)

/* The descriptors that a worker is born with. */
enum { WORKER_FD_RECORD = 3, WORKER_FD_LISTENER, WORKER_FD_LINK, WORKER_FD_END };

enum link_type {
    LINK_RUN = 1,
    LINK_STOP,
    LINK_SIGNAL,
    LINK_ADOPT,
    LINK_HELLO,
    LINK_ENDED,
    LINK_DECLINED
};

struct link_header {
    uint16_t version, type;
    int32_t value; /* RUN: the body's length. STOP: the ending. SIGNAL: its number. HELLO: a pid */
    int64_t job, attempt;
};

/* Every message from a worker. */
struct link_report {
    struct link_header header;
    struct outcome outcome;
};

enum link_text {
    LINK_WORDS,
    LINK_CWD,
    LINK_INPUT,
    LINK_BASE_ENV,
    LINK_JOB_ENV,
    LINK_POOL_ENV,
    LINK_LOGIN_ENV,
    LINK_HOOK_BEFORE,
    LINK_HOOK_AFTER,
    LINK_POOL,
    LINK_SOCKET,
    LINK_GROUPS, /* gid_t values; empty if the job keeps the worker's identity */
    LINK_TEXT_COUNT,
};

#define LINK_LIMITS_MAX 8

/* The pool's `worker` settings, in the kernel's terms. */
struct link_settings {
    int32_t has_nice, nice;
    int32_t io_priority; /* for ioprio_set; 0 leaves it */
    int32_t has_cpus;
    cpu_set_t cpus;
    uint64_t limit_count;
    struct link_limit {
        int64_t resource;
        uint64_t soft, hard;
    } limits[LINK_LIMITS_MAX];
};

/* The body of RUN. The texts follow it in order, each with a NUL after it. */
struct link_run {
    int64_t timeout, kill_grace, max_output, hook_timeout;
    uint32_t slot, umask, merge_output;
    uint32_t uid, gid;
    uint32_t lengths[LINK_TEXT_COUNT];
    struct link_settings settings;
};

static inline struct link_header link_header(enum link_type type, int32_t value, int64_t job,
                                             int64_t attempt)
{
    return (struct link_header){LINK_VERSION, (uint16_t)type, value, job, attempt};
}
