#include "daemon/engine/watch.h"

#define WATCH_BUCKETS 1024

static LIST_HEAD(watch_list, watch) every, by_job[WATCH_BUCKETS];
static LIST_HEAD(, observer) observers;

static struct watch_list *list_for(int64_t job)
{
    return job ? &by_job[job % WATCH_BUCKETS] : &every;
}

void watch_add(struct watch *watch)
{
    if (!watch->link.le_prev)
        LIST_INSERT_HEAD(list_for(watch->job), watch, link);
}

void watch_remove(struct watch *watch)
{
    if (watch->link.le_prev)
        LIST_REMOVE(watch, link);
    watch->link.le_prev = NULL;
}

static void notify(const struct watch_list *list, const struct job *job, enum job_state from)
{
    for (struct watch *watch = LIST_FIRST(list), *next; watch; watch = next) {
        next = LIST_NEXT(watch, link);
        if (!watch->job || watch->job == job->id)
            watch->changed(watch, job, from);
    }
}

void watches_notify(const struct job *job, enum job_state from)
{
    notify(list_for(job->id), job, from);
    notify(&every, job, from);
}

void observer_add(struct observer *observer)
{
    LIST_INSERT_HEAD(&observers, observer, link);
}

void observer_remove(struct observer *observer)
{
    LIST_REMOVE(observer, link);
}

bool observers_exist(void)
{
    return !LIST_EMPTY(&observers);
}

void observers_notify_pool(const struct hosted_pool *pool, const char *change)
{
    struct observer *observer;
    LIST_FOREACH (observer, &observers, link)
        observer->pool(observer, pool, change);
}

void observers_notify_schedule(const struct hosted_schedule *schedule, const char *change)
{
    struct observer *observer;
    LIST_FOREACH (observer, &observers, link)
        observer->schedule(observer, schedule, change);
}
