/* What the daemon and a worker say to each other, over a Unix stream socket. The daemon sends a
 * struct request, and the worker its struct record.
 *
 *   daemon                      worker
 *   RUN                    ->                  once the start is committed, or on the board
 *   STOP, SIGNAL, ADJUST   ->
 *                          <-   MEASURED       if its memory is learned, whenever that has changed
 *                          <-   ENDED          unless it goes on with a job from the board
 *                          <-   DECLINED       instead, if it could start no process; then it exits
 *   ADOPT                  ->                  first on a new connection
 *                          <-   HELLO          and ENDED, when or if it has; else it hangs up
 *
 * ADOPT is a bare header of version 1, which every worker can read. The version of the HELLO tells
 * the daemon how to go on. RUN goes only to a worker of the daemon's own release, so no setting of
 * a job is ever skipped as unknown. */
#pragma once

#include <sched.h>
#include <sys/resource.h>

#include "common/tree_options.h"
#include "daemon/worker/wire.h"

#define WORKER_PROGRAM "poold-worker"
#define REQUEST_BYTES_MAX (64 << 20)

/* The descriptors that a worker inherits. */
enum { WORKER_FD_RECORD = 3, WORKER_FD_LISTENER, WORKER_FD_CONNECTION, WORKER_FD_END };

/* With this argument a worker only sends a notice (notifier.h). It inherits the locked file for its
 * result, and a file that holds a RUN. The result is a line: NOTICE_SENT, or why it failed. */
#define WORKER_NOTICE_OPTION "--notice"
enum { NOTICE_FD_RESULT = 3, NOTICE_FD_REQUEST };
#define NOTICE_SENT "sent"

enum message_type {
    MESSAGE_RUN = 1,
    MESSAGE_STOP,
    MESSAGE_SIGNAL,
    MESSAGE_ADOPT,
    MESSAGE_HELLO,
    MESSAGE_ENDED,
    MESSAGE_DECLINED,
    MESSAGE_MEASURED,
    MESSAGE_ADJUST,
};

/* Its memory is bounded by its pool, and not by a figure of its own. */
enum { NEEDS_ONLY_CEILING = 2 };

struct request {
    struct wire_header header;
    int32_t value;             /* STOP: the ending. SIGNAL: its number */
    struct tree_timing timing; /* ADJUST. All other fields are for RUN */

    struct buffer words, cwd, input;
    struct buffer base_env, job_env; /* the job's */
    struct buffer login_env;         /* the hooks' */
    struct buffer pool_env;          /* laid over either: worker.env and the POOLD_* variables */
    struct buffer before_hook, after_hook;
    int64_t hook_timeout;
    struct tree_command command; /* the job's; the worker fills in its pointers */

    uint32_t uid, gid;
    struct buffer groups; /* gid_t values; empty if the job keeps the worker's identity */

    /* The pool's `worker` settings, in the kernel's terms. */
    int32_t has_nice, nice;
    int32_t io_priority; /* for ioprio_set; 0 leaves it */
    cpu_set_t cpus;      /* empty leaves them */
    struct {
        int64_t resource;
        struct rlimit value;
        char action[32]; /* what to say if it cannot be set; empty for no such limit */
    } limits[8];

    uint32_t position;   /* in the record */
    struct buffer board; /* the path of the pool's, if the worker may claim jobs from it */
    uint32_t slot;

    struct {
        int64_t any;     /* 1 if it is to be measured; NEEDS_ONLY_CEILING is that too */
        int64_t cpus;    /* thousandths */
        int64_t memory;  /* the most that it may use, or 0 */
        int64_t learned; /* it has reserved a guess, and may use more */
    } needs;
    struct buffer scope;      /* the name of the one for its cgroup; empty to sample it instead */
    struct buffer input_file; /* its path, if the job reads that in place of `input` */
    struct buffer env_files;  /* words: paths, each after a - if it is optional */
    struct {
        uint16_t rows, columns; /* 0 if the job gets none */
    } terminal;
};

static const struct wire_field request_fields[] = {
    [1] = WIRE_VALUE(struct request, value),
    [2] = WIRE_BUFFER(struct request, words),
    [3] = WIRE_BUFFER(struct request, cwd),
    [4] = WIRE_BUFFER(struct request, input),
    [5] = WIRE_BUFFER(struct request, base_env),
    [6] = WIRE_BUFFER(struct request, job_env),
    [7] = WIRE_BUFFER(struct request, login_env),
    [8] = WIRE_BUFFER(struct request, pool_env),
    [9] = WIRE_BUFFER(struct request, before_hook),
    [10] = WIRE_BUFFER(struct request, after_hook),
    [11] = WIRE_VALUE(struct request, command.timeout),
    [12] = WIRE_VALUE(struct request, command.kill_grace),
    [13] = WIRE_VALUE(struct request, command.max_output),
    [14] = WIRE_VALUE(struct request, hook_timeout),
    [15] = WIRE_VALUE(struct request, command.umask),
    [16] = WIRE_VALUE(struct request, command.merge_output),
    [17] = WIRE_VALUE(struct request, uid),
    [18] = WIRE_VALUE(struct request, gid),
    [19] = WIRE_BUFFER(struct request, groups),
    [20] = WIRE_VALUE(struct request, has_nice),
    [21] = WIRE_VALUE(struct request, nice),
    [22] = WIRE_VALUE(struct request, io_priority),
    [23] = WIRE_VALUE(struct request, cpus),
    [24] = WIRE_VALUE(struct request, limits),
    [25] = WIRE_VALUE(struct request, position),
    [26] = WIRE_BUFFER(struct request, board),
    [27] = WIRE_VALUE(struct request, slot),
    [28] = WIRE_VALUE(struct request, needs),
    [29] = WIRE_BUFFER(struct request, scope),
    [30] = WIRE_BUFFER(struct request, input_file),
    [31] = WIRE_BUFFER(struct request, env_files),
    [32] = WIRE_VALUE(struct request, command.leftovers),
    [33] = WIRE_VALUE(struct request, command.cwd_optional),
    [34] = WIRE_VALUE(struct request, timing),
    [35] = WIRE_VALUE(struct request, terminal),
};

static const struct wire_format request_format = {sizeof(struct request), request_fields,
                                                  COUNT_OF(request_fields)};
