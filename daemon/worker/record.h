/* A worker's record, workers/SERIAL: what it did with its latest attempt.
 *
 * It is replaced in place by one write within one page, which a kill cannot tear; the checksum
 * catches what power loss can. The worker holds a flock on it for life, and so does its child
 * between vfork and exec: once the lock is free, the record names every leader that ever ran. */
#pragma once

#include <errno.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <unistd.h>

#include "common/hash.h"
#include "common/outcome.h"

#define RECORD_FOLDER "workers"
#define RECORD_VERSION 1

enum record_stage { RECORD_EMPTY, RECORD_STARTED, RECORD_ENDED };

struct record {
    uint32_t version, stage;
    int64_t job, attempt;
    int32_t worker;         /* its pid */
    int32_t leader;         /* the session leader of the job or hook that runs now, or 0 */
    uint64_t leader_ticks;  /* the leader started no later than this */
    struct outcome outcome; /* for RECORD_ENDED; the after hook may still be running */
    uint64_t checksum;
};

static inline uint64_t record_checksum(const struct record *record)
{
    return hash_bytes(record, offsetof(struct record, checksum));
}

/* False, with errno set, on failure. Safe in a vfork child. */
static inline bool record_write(int fd, struct record *record)
{
    record->version = RECORD_VERSION;
    record->checksum = record_checksum(record);
    errno = ENOSPC; /* what a short write means */
    return pwrite(fd, record, sizeof *record, 0) == (ssize_t)sizeof *record;
}

/* 0, or a negative errno: -EBADMSG if it is damaged or of an unknown version. */
static inline int record_read(int fd, struct record *record)
{
    ssize_t got = pread(fd, record, sizeof *record, 0);

    if (got < 0)
        return -errno;
    if (got != (ssize_t)sizeof *record || record->version != RECORD_VERSION ||
        record->checksum != record_checksum(record))
        return -EBADMSG;
    return 0;
}
