#include "daemon/engine/delays.h"

#include <errno.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "common/clock.h"
#include "daemon/engine/engine.h"
#include "daemon/engine/jobs.h"

/* Keeps sums of times far from overflow. */
#define DELAY_MOST (INT64_C(1) << 46)

static bool release_due(struct engine *engine, struct task *task)
{
    struct delay_queue *queue = CONTAINER_OF(task, struct delay_queue, release);
    const int64_t now = queue->clock == CLOCK_BOOTTIME ? clock_boot_ms() : clock_wall_ms();
    const struct set_entry *head = ordered_set_from(&queue->due, SET_START);
    if (!head || head->key > now)
        return false;
    const struct set_entry due = *head;
    ordered_set_remove(&queue->due, due);
    AUTO_JOB struct job job = {0};
    if (store_job_load(engine->store, due.id, &job)) {
        job.due_at = job.due_boot = 0;
        jobs_review(engine, &job);
    }
    return true;
}

static void on_timer(uv_poll_t *poll, int status, int events)
{
    (void)status;
    (void)events;
    struct delay_queue *queue = CONTAINER_OF(poll, struct delay_queue, poll);
    uint64_t expiries;
    if (read(queue->timer_fd, &expiries, sizeof(expiries)) > 0)
        queue->armed_for = 0;
    struct engine *engine = poll->data;
    if (!engine->failing.now)
        task_start(engine, &queue->release);
}

static bool open_queue(struct engine *engine, struct delay_queue *queue, clockid_t clock)
{
    queue->clock = clock;
    queue->release.step = release_due;
    queue->timer_fd = timerfd_create(clock, TFD_CLOEXEC | TFD_NONBLOCK);
    queue->poll.data = engine;
    return queue->timer_fd >= 0 && uv_poll_init(engine->loop, &queue->poll, queue->timer_fd) == 0 &&
           uv_poll_start(&queue->poll, UV_READABLE, on_timer) == 0;
}

bool delays_open(struct engine *engine, struct error *error)
{
    engine->delays.wall.timer_fd = -1;
    if (open_queue(engine, &engine->delays.boot, CLOCK_BOOTTIME) &&
        open_queue(engine, &engine->delays.wall, CLOCK_REALTIME))
        return true;
    return error_set(error, ERROR_UNAVAILABLE, "cannot make a timer: %s", strerror(errno));
}

void delays_clear(struct delays *delays)
{
    ordered_set_free(&delays->boot.due);
    ordered_set_free(&delays->wall.due);
}

void delays_close(struct delays *delays)
{
    delays_clear(delays);
    close_pointee(&delays->boot.timer_fd);
    close_pointee(&delays->wall.timer_fd);
}

void delays_set(const struct engine *engine, struct job *job, int64_t delay)
{
    const int64_t bounded = delay < DELAY_MOST ? delay : DELAY_MOST;
    job->due_at = clock_wall_ms() + bounded;
    /* The clocks are read in whole milliseconds, and a delay is never to be short. */
    job->due_boot = clock_boot_ms() + bounded + (bounded > 0);
    job->boot = engine->boot;
}

/* The boot clock of an earlier boot means nothing, so such a job goes by the wall clock. */
static struct ordered_set *filed_under(struct engine *engine, const struct job *job,
                                       struct set_entry *entry)
{
    const bool by_boot = job->due_boot && job->boot == engine->boot;
    *entry = (struct set_entry){by_boot ? job->due_boot : job->due_at, job->id};
    return by_boot ? &engine->delays.boot.due : &engine->delays.wall.due;
}

void delays_add(struct engine *engine, const struct job *job)
{
    struct set_entry entry;
    struct ordered_set *set = filed_under(engine, job, &entry);
    if (job->due_at)
        ordered_set_add(set, entry);
}

void delays_remove(struct engine *engine, const struct job *job)
{
    struct set_entry entry;
    struct ordered_set *set = filed_under(engine, job, &entry);
    ordered_set_remove(set, entry);
}

static void arm(const struct engine *engine, struct delay_queue *queue)
{
    const struct set_entry *head = ordered_set_from(&queue->due, SET_START);
    const int64_t due = head && !engine->failing.now ? head->key : 0;
    if (due == queue->armed_for || queue->release.active)
        return;
    const struct itimerspec when = {.it_value = {due / 1000, due % 1000 * 1000000}};
    timerfd_settime(queue->timer_fd, TFD_TIMER_ABSTIME, &when, NULL);
    queue->armed_for = due;
}

void delays_arm(struct engine *engine)
{
    arm(engine, &engine->delays.boot);
    arm(engine, &engine->delays.wall);
}
