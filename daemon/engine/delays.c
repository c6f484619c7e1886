#include "daemon/engine/delays.h"

#include <errno.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "common/clock.h"
#include "daemon/engine/jobs.h"
#include "daemon/engine/schedules.h"

/* Keeps sums of times far from overflow. */
#define DELAY_MOST (INT64_C(1) << 46)
#define NS_PER_MS 1000000

_Static_assert(SCHEDULE_NEVER == DELAY_NEVER, "a schedule's deadline is filed as it is");

struct now delays_now(void)
{
    return (struct now){clock_wall_ms(), clock_boot_ms()};
}

/* The wall clock is read first, so that a pause between the two can only lengthen a wait. */
struct now delays_origin(int64_t wait)
{
    const int64_t wall = clock_wall_ms();
    return (struct now){wall, clock_boot_ms() + (wait > 0)};
}

struct now delays_now_steady(void)
{
    struct timespec boot, wall;
    clock_gettime(CLOCK_REALTIME, &wall);
    clock_gettime(CLOCK_BOOTTIME, &boot);
    const int64_t booted_ns =
        (wall.tv_sec - boot.tv_sec) * 1000000000 + wall.tv_nsec - boot.tv_nsec;
    const int64_t now = wall.tv_sec * 1000 + wall.tv_nsec / NS_PER_MS;
    return (struct now){now, now - booted_ns / NS_PER_MS};
}

static bool release_due(struct engine *engine, struct task *task)
{
    struct delay_timer *timer = CONTAINER_OF(task, struct delay_timer, release);
    const int64_t id = delay_queue_take(
        &timer->queue, timer->clock == DELAY_BOOT ? clock_boot_ms() : clock_wall_ms());
    AUTO_JOB struct job job = {0};
    if (id > DELAY_SCHEDULE_IDS) {
        schedules_fire(engine, id - DELAY_SCHEDULE_IDS);
    } else if (id && store_job_load(engine->store, id, &job)) {
        job.due_at = job.due_boot = 0;
        jobs_review(engine, &job);
    }
    return id != 0;
}

static void on_timer(uv_poll_t *poll, int status, int events)
{
    (void)status;
    (void)events;
    struct delay_timer *timer = CONTAINER_OF(poll, struct delay_timer, poll);
    struct engine *engine = poll->data;
    uint64_t expiries;
    if (read(timer->fd, &expiries, sizeof(expiries)) < 0 && errno == ECANCELED)
        schedules_review(engine); /* the wall clock was set */
    timer->armed_for = 0;
    if (!engine->failing.now)
        task_start(engine, &timer->release);
}

static bool open_timer(struct engine *engine, enum delay_clock clock, clockid_t id)
{
    struct delay_timer *timer = &engine->delays.timers[clock];
    timer->clock = clock;
    timer->release.step = release_due;
    timer->fd = timerfd_create(id, TFD_CLOEXEC | TFD_NONBLOCK);
    timer->poll.data = engine;
    return timer->fd >= 0 && uv_poll_init(engine->loop, &timer->poll, timer->fd) == 0 &&
           uv_poll_start(&timer->poll, UV_READABLE, on_timer) == 0;
}

bool delays_open(struct engine *engine, struct error *error)
{
    engine->delays.timers[DELAY_WALL].fd = -1;
    if (open_timer(engine, DELAY_BOOT, CLOCK_BOOTTIME) &&
        open_timer(engine, DELAY_WALL, CLOCK_REALTIME))
        return true;
    return error_set(error, ERROR_UNAVAILABLE, "cannot make a timer: %s", strerror(errno));
}

void delays_clear(struct delays *delays)
{
    for (size_t i = 0; i < DELAY_CLOCKS; i++)
        delay_queue_clear(&delays->timers[i].queue);
}

void delays_close(struct delays *delays)
{
    delays_clear(delays);
    for (size_t i = 0; i < DELAY_CLOCKS; i++)
        close_pointee(&delays->timers[i].fd);
}

void delays_set(const struct engine *engine, struct job *job, int64_t delay)
{
    const int64_t bounded = delay < DELAY_MOST ? delay : DELAY_MOST;
    const struct now from = delays_origin(bounded);
    job->due_at = from.wall + bounded;
    job->due_boot = from.boot + bounded;
    job->boot = engine->boot;
}

void delays_set_first(const struct engine *engine, struct job *job)
{
    if (job->spec.delay > 0)
        delays_set(engine, job, job->spec.delay);
    else if (job->spec.at > job->submitted_at)
        job->due_at = job->spec.at;
}

/* The boot clock of an earlier boot means nothing, so such a job goes by the wall clock. */
static struct delay_queue *filed_under(struct engine *engine, const struct job *job, int64_t *due)
{
    const bool by_boot = job->due_boot && job->boot == engine->boot;
    *due = by_boot ? job->due_boot : job->due_at;
    return &engine->delays.timers[by_boot ? DELAY_BOOT : DELAY_WALL].queue;
}

void delays_add(struct engine *engine, const struct job *job)
{
    int64_t due;
    struct delay_queue *queue = filed_under(engine, job, &due);
    if (job->due_at)
        delay_queue_add(queue, due, job->id);
}

void delays_remove(struct engine *engine, const struct job *job)
{
    int64_t due;
    struct delay_queue *queue = filed_under(engine, job, &due);
    delay_queue_remove(queue, due, job->id);
}

static void arm(struct engine *engine, struct delay_timer *timer)
{
    const int64_t head = engine->failing.now ? DELAY_NEVER : delay_queue_deadline(&timer->queue);
    const int64_t due = head > 0 ? head : 1; /* a time of 0 would turn the timer off */
    if (due == timer->armed_for || timer->release.active)
        return;
    struct itimerspec when = {0};
    if (due != DELAY_NEVER)
        when.it_value = (struct timespec){due / 1000, due % 1000 * NS_PER_MS};
    timer->armed_for = due;
    /* This fails if the wall clock was set since the last read, but sets the timer all the same. */
    if (timerfd_settime(timer->fd, TFD_TIMER_ABSTIME | TFD_TIMER_CANCEL_ON_SET, &when, NULL) < 0) {
        schedules_review(engine);
        task_start(engine, &timer->release);
    }
}

void delays_arm(struct engine *engine)
{
    for (size_t i = 0; i < DELAY_CLOCKS; i++)
        arm(engine, &engine->delays.timers[i]);
}
