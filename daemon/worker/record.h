/* A worker's record: what it did with an attempt. The file workers/SERIAL holds its encoding, a
 * checksum of that, and zeros up to RECORD_BYTES. An attempt whose start is committed has the first
 * position in the file. One that starts ahead has the next, so that the results before it last
 * until they are committed too.
 *
 * It is replaced in place by one write within one page, which a kill cannot tear; the checksum
 * catches what power loss can. The worker holds a flock on it for life, and so does its child
 * between vfork and exec: once the lock is free, the record names every leader that ever ran. */
#pragma once

#include <errno.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "common/hash.h"
#include "common/outcome.h"
#include "daemon/worker/wire.h"

#define RECORD_FOLDER "workers"
/* It is written whole at the start, so that a full disk still takes the result. */
#define RECORD_BYTES 2048
/* The first, and a ring for a window of jobs and the one before them. */
#define RECORD_POSITIONS 66

#define RECORD_GROUP_BYTES 320

enum record_stage { RECORD_EMPTY, RECORD_STARTED, RECORD_ENDED };

struct record {
    struct wire_header header;
    uint32_t stage;
    int32_t worker;         /* its pid */
    int32_t leader;         /* the session leader of the job or hook that runs now, or 0 */
    uint64_t leader_ticks;  /* the leader started no later than this */
    struct outcome outcome; /* for RECORD_ENDED; the after hook may still be running */
    uint32_t position;
    char group[RECORD_GROUP_BYTES]; /* the folder of the job's cgroup, while it has one */
    int64_t memory;                 /* what the job uses, as the daemon was last told */
    int32_t adjustable;             /* the worker knows ADJUST */
};

static const struct wire_field record_fields[] = {
    [1] = WIRE_VALUE(struct record, stage),
    [2] = WIRE_VALUE(struct record, worker),
    [3] = WIRE_VALUE(struct record, leader),
    [4] = WIRE_VALUE(struct record, leader_ticks),
    [5] = WIRE_VALUE(struct record, outcome.ending),
    [6] = WIRE_VALUE(struct record, outcome.exit_code),
    [7] = WIRE_VALUE(struct record, outcome.signal),
    [8] = WIRE_VALUE(struct record, outcome.measured),
    [9] = WIRE_VALUE(struct record, outcome.finished_at),
    [10] = WIRE_VALUE(struct record, outcome.cpu_us),
    [11] = WIRE_VALUE(struct record, outcome.max_rss_bytes),
    [12] = WIRE_VALUE(struct record, outcome.streams[STREAM_STDOUT]),
    [13] = WIRE_VALUE(struct record, outcome.streams[STREAM_STDERR]),
    [14] = WIRE_STRING(struct record, outcome.reason),
    [15] = WIRE_VALUE(struct record, position),
    [16] = WIRE_VALUE(struct record, outcome.output_length),
    [17] = WIRE_VALUE(struct record, outcome.output),
    [18] = WIRE_VALUE(struct record, outcome.peak_memory),
    [19] = WIRE_VALUE(struct record, outcome.scope_failed),
    [20] = WIRE_STRING(struct record, group),
    [21] = WIRE_VALUE(struct record, memory),
    [22] = WIRE_VALUE(struct record, outcome.left_running),
    [23] = WIRE_VALUE(struct record, adjustable),
};

static const struct wire_format record_format = {sizeof(struct record), record_fields,
                                                 COUNT_OF(record_fields)};

_Static_assert(sizeof(struct record) + COUNT_OF(record_fields) * sizeof(struct wire_tag) +
                       sizeof(uint64_t) <=
                   RECORD_BYTES,
               "the fullest record fits, with its checksum");

static inline bool record_is_about(const struct record *record, int64_t job, int64_t attempt)
{
    return record->stage != RECORD_EMPTY && record->header.job == job &&
           record->header.attempt == attempt;
}

/* The socket of an attempt's terminal. It is named for the attempt and not for the worker, so that
 * a client who is late cannot reach the worker's next job. */
static inline struct sockaddr_un record_terminal_address(int64_t job, int64_t attempt)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};

    snprintf(address.sun_path, sizeof address.sun_path, RECORD_FOLDER "/terminal-%lld.%lld",
             (long long)job, (long long)attempt);
    return address;
}

static inline uint32_t record_next_position(uint32_t position)
{
    return position % (RECORD_POSITIONS - 1) + 1;
}

/* False, with errno set, on failure. Safe in a vfork child. */
static inline bool record_write(int fd, const struct record *record)
{
    char bytes[RECORD_BYTES] = {0};
    const size_t size = wire_encode(&record_format, record, bytes, sizeof bytes);
    const uint64_t checksum = hash_bytes(bytes, size);

    memcpy(bytes + size, &checksum, sizeof checksum);
    errno = ENOSPC; /* what a short write means */
    return pwrite(fd, bytes, sizeof bytes, (off_t)record->position * RECORD_BYTES) ==
           (ssize_t)sizeof bytes;
}
