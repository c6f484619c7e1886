/* A Slurm job's folder in the spool, through which the daemon and a worker on a node talk.
 *
 *   wrapper, worker  the batch script, and a copy of this program
 *   job, stdin       a RUN, and its input if that was uploaded
 *   claim            a link that can be made only once: by the worker, or by the daemon as a fence
 *   orders           lines from the daemon: `stop ENDING`, `signal N`
 *   report           lines to the daemon: started, ended, used, reason, last, done. The worker
 *                    also touches it now and then, to show that it lives
 *   out, err         the output
 *
 * An allocation that is reused runs nothing there. Each attempt gets a folder within, with the
 * files from `job` on, and its name is then written to `next`. The daemon touches that file, and a
 * worker that is idle exits if it stops doing so.
 *
 * A network file system may hide a new file for long, but looks again at each open. So a file
 * exists before anyone looks for it, and is opened anew for each look.
 *
 * Jobs of earlier releases have a shell script in the worker's place, and write `note` for
 * `reason`. They last through an upgrade, so these names and lines must not change. */
#pragma once

#include "common/outcome.h"
#include "daemon/worker/wire.h"

/* Followed by FOLDER BEAT LEASE, the last two in milliseconds. A lease of 0 runs only one job. */
#define WORKER_NODE_OPTION "--node"
/* With this one a worker makes visits (visits.h). Its stdin is the upload of the first. */
#define WORKER_VISITS_OPTION "--visits"
enum { VISITS_FD_SOCKET = 3, VISITS_FD_END };

#define SPOOL_OWN_FOLDER "."
#define SPOOL_OUTSIDE "outside" /* in place of an ending: Slurm sent the worker TERM */
#define SPOOL_OVER_MEMORY "over-memory"
#define SPOOL_CHUNK_BYTES (2 << 20)

/* Of an attempt's folder. It is also all that `next` holds. */
struct spool_name {
    char text[48];
};

static inline const char *spool_stream_file(int64_t stream)
{
    return stream == STREAM_STDOUT ? "out" : "err";
}

/* What the daemon wants done in the spool, in this order. */
struct visit {
    struct wire_header header;
    struct buffer folder;
    struct spool_name settled; /* remove this attempt's folder */
    struct spool_name name;    /* all that follows is about this one */
    struct buffer request;     /* make it, with this as its job, and name it in `next` */
    int64_t touch;             /* `next` */
    int64_t fence;
    struct buffer orders;
    struct {
        int64_t stream, offset, length;
    } chunk;
};

static const struct wire_field visit_fields[] = {
    [1] = WIRE_BUFFER(struct visit, folder),    [2] = WIRE_STRING(struct visit, settled.text),
    [3] = WIRE_STRING(struct visit, name.text), [4] = WIRE_BUFFER(struct visit, request),
    [5] = WIRE_VALUE(struct visit, touch),      [6] = WIRE_VALUE(struct visit, fence),
    [7] = WIRE_BUFFER(struct visit, orders),    [8] = WIRE_VALUE(struct visit, chunk),
};

static const struct wire_format visit_format = {sizeof(struct visit), visit_fields,
                                                COUNT_OF(visit_fields)};

enum claimant { CLAIMANT_NONE, CLAIMANT_FENCE, CLAIMANT_WORKER };

enum visit_failure {
    VISIT_OK,
    VISIT_MISSING,    /* the folder is gone */
    VISIT_NOT_HANDED, /* the job is not in `next` */
    VISIT_FAILED,
};

/* What a visit found. The sizes are taken after the report, so they are final if it says so. */
struct visit_result {
    struct wire_header header;
    int64_t failure;
    char message[400]; /* of the failure */
    int64_t claimant;
    int64_t touched_at; /* the report's time, by any clock */
    int64_t sizes[STREAM_COUNT];
    struct buffer report, chunk;
};

static const struct wire_field visit_result_fields[] = {
    [1] = WIRE_VALUE(struct visit_result, failure),
    [2] = WIRE_STRING(struct visit_result, message),
    [3] = WIRE_VALUE(struct visit_result, claimant),
    [4] = WIRE_VALUE(struct visit_result, touched_at),
    [5] = WIRE_VALUE(struct visit_result, sizes),
    [6] = WIRE_BUFFER(struct visit_result, report),
    [7] = WIRE_BUFFER(struct visit_result, chunk),
};

static const struct wire_format visit_result_format = {
    sizeof(struct visit_result), visit_result_fields, COUNT_OF(visit_result_fields)};
