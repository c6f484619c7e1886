/* Being told when a job, a pool or a schedule changes. */
#pragma once

#include <sys/queue.h>

#include "daemon/store/jobs.h"

#define WATCH_BUCKETS 1024

struct watch {
    LIST_ENTRY(watch) link;
    int64_t job; /* 0 for every job */
    /* `from` is STATE_COUNT for a new job, and its present state if something else has changed.
     * It may remove this watch, but no other, and must not change jobs. */
    void (*changed)(struct watch *watch, const struct job *job, enum job_state from);
};

LIST_HEAD(watch_list, watch);

struct hosted_pool;
struct hosted_schedule;

/* `change` is the word that events use. Neither function may change anything of the engine's. */
struct observer {
    LIST_ENTRY(observer) link;
    void (*pool)(struct observer *observer, const struct hosted_pool *pool, const char *change);
    void (*schedule)(struct observer *observer, const struct hosted_schedule *schedule,
                     const char *change);
};

/* Zeroed is empty. */
struct watches {
    LIST_HEAD(, observer) observers;
    struct watch_list every;
    struct watch_list by_job[WATCH_BUCKETS];
};

void watch_add(struct watches *watches, struct watch *watch);
/* Harmless if it was never added. */
void watch_remove(struct watch *watch);
void watches_notify(struct watches *watches, const struct job *job, enum job_state from);
void watches_notify_pool(const struct watches *watches, const struct hosted_pool *pool,
                         const char *change);
void watches_notify_schedule(const struct watches *watches, const struct hosted_schedule *schedule,
                             const char *change);
