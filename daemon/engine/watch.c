#include "daemon/engine/watch.h"

static struct watch_list *list_for(struct watches *watches, int64_t job)
{
    return job ? &watches->by_job[job % WATCH_BUCKETS] : &watches->every;
}

void watch_add(struct watches *watches, struct watch *watch)
{
    LIST_INSERT_HEAD(list_for(watches, watch->job), watch, link);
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

void watches_notify(struct watches *watches, const struct job *job, enum job_state from)
{
    notify(list_for(watches, job->id), job, from);
    notify(&watches->every, job, from);
}

void watches_notify_pool(const struct watches *watches, const struct hosted_pool *pool,
                         const char *change)
{
    struct observer *observer;
    LIST_FOREACH (observer, &watches->observers, link)
        observer->pool(observer, pool, change);
}

void watches_notify_schedule(const struct watches *watches, const struct hosted_schedule *schedule,
                             const char *change)
{
    struct observer *observer;
    LIST_FOREACH (observer, &watches->observers, link)
        observer->schedule(observer, schedule, change);
}
