/* Being told when a job, a pool or a schedule changes. This is how the modules above jobs.c, and
 * clients, learn of a change. A callback runs in the middle of that change: it may reply, take
 * notes or start a task, but must not change a job or a pool. */
#pragma once

#include <sys/queue.h>

#include "daemon/store/jobs.h"

struct watch {
    LIST_ENTRY(watch) link;
    int64_t job; /* 0 for every job */
    /* `from` is the job's present state if something else has changed. It may remove this watch,
     * or end the call that owns it, but must remove no other watch on the job. */
    void (*changed)(struct watch *watch, const struct job *job, enum job_state from);
};

struct hosted_pool;
struct hosted_schedule;

/* `change` is the word that events use. */
struct observer {
    LIST_ENTRY(observer) link;
    void (*pool)(struct observer *observer, const struct hosted_pool *pool, const char *change);
    void (*schedule)(struct observer *observer, const struct hosted_schedule *schedule,
                     const char *change);
};

/* Each is harmless if there is nothing to do. */
void watch_add(struct watch *watch);
void watch_remove(struct watch *watch);
void watches_notify(const struct job *job, enum job_state from);

void observer_add(struct observer *observer);
void observer_remove(struct observer *observer);
bool observers_exist(void);
void observers_notify_pool(const struct hosted_pool *pool, const char *change);
void observers_notify_schedule(const struct hosted_schedule *schedule, const char *change);
