/* Why a job has not started. The rule that keeps a job back returns one of these, and `poolctl why`
 * only puts it into words. */
#pragma once

enum wait_reason {
    WAIT_NONE,
    /* A waiting job has one or more of these. See lifecycle.h. */
    WAIT_HELD,
    WAIT_DEPENDENCY,
    WAIT_TIME,
    WAIT_BATCH_LIMIT,
    /* A queued job has one of these. See dispatcher.h. */
    WAIT_POOL_MISSING, /* the pool has left the config */
    WAIT_STOPPING,     /* the daemon is stopping, or cannot write its database */
    WAIT_DAEMON_PAUSED,
    WAIT_PAUSED,
    WAIT_NO_WORKER,   /* a worker could not be started, and the pool is backing off */
    WAIT_MAX_SIZE,    /* all workers are busy, and the pool may have no more */
    WAIT_CORE_SIZE,   /* all workers are busy, and the pool grows only once its queue is full */
    WAIT_ALLOCATION,  /* the further workers that it may have wait for another scheduler */
    WAIT_BULK_CHANGE, /* a change to many jobs is under way, and may alter which comes first */
    WAIT_RESOURCES,   /* too little is free, or it is reserved for an earlier job */
    WAIT_CEILING,     /* its user has as many jobs running as one may */
    WAIT_RATE,        /* the pool's last start is too recent */
    WAIT_SETTLING,    /* the same, for it to show in the figures of the next two */
    WAIT_LOAD,
    WAIT_MEMORY_FREE,
};

/* Sets of reasons. */
#define WAITS(reason) (1U << (reason))
