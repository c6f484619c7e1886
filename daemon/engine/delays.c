#include "daemon/engine/delays.h"

#include <errno.h>
#include <string.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "common/clock.h"
#include "daemon/core/ordered_set.h"
#include "daemon/engine/context.h"

/* Keeps sums of times far from overflow. */
#define DELAY_MOST (INT64_C(1) << 46)
#define NS_PER_MS 1000000

static struct clock_timer {
    struct ordered_set queue; /* by time, and then by id */
    int64_t armed_for; /* SCHEDULE_NEVER if it is off; 0 if it is to be set whatever the head */
    int fd;
    uv_poll_t poll;
} timers[DELAY_CLOCKS] = {{.fd = -1}, {.fd = -1}};
static struct task *on_due;
static int64_t clock_changes;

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

int64_t delays_clock_changes(void)
{
    return clock_changes;
}

static void on_timer(uv_poll_t *poll, UNUSED int status, UNUSED int events)
{
    struct clock_timer *timer = CONTAINER_OF(poll, struct clock_timer, poll);
    uint64_t expiries;
    clock_changes += read(timer->fd, &expiries, sizeof(expiries)) < 0 && errno == ECANCELED;
    timer->armed_for = 0;
    if (!engine->failure)
        task_start(on_due);
}

static bool open_timer(struct clock_timer *timer, clockid_t id)
{
    *timer = (struct clock_timer){.fd = timerfd_create(id, TFD_CLOEXEC | TFD_NONBLOCK)};
    return timer->fd >= 0 && uv_poll_init(engine->loop, &timer->poll, timer->fd) == 0 &&
           uv_poll_start(&timer->poll, UV_READABLE, on_timer) == 0;
}

bool delays_open(struct task *task, struct error *error)
{
    on_due = task;
    return (open_timer(&timers[DELAY_BOOT], CLOCK_BOOTTIME) &&
            open_timer(&timers[DELAY_WALL], CLOCK_REALTIME)) ||
           error_set(error, ERROR_UNAVAILABLE, "cannot make a timer: %s", strerror(errno));
}

void delays_clear(void)
{
    for (size_t i = 0; i < DELAY_CLOCKS; i++)
        ordered_set_free(&timers[i].queue);
}

void delays_close(void)
{
    for (size_t i = 0; i < DELAY_CLOCKS; i++)
        close_pointee(&timers[i].fd);
}

void delays_set(struct job *job, int64_t delay)
{
    const int64_t bounded = delay < DELAY_MOST ? delay : DELAY_MOST;
    const struct now from = delays_origin(bounded);
    job->due_at = from.wall + bounded;
    job->due_boot = from.boot + bounded;
    job->boot = engine->boot;
}

void delays_set_from_spec(struct job *job, int64_t now)
{
    if (job->spec.delay > 0)
        delays_set(job, job->spec.delay);
    else if (job->spec.at > now)
        job->due_at = job->spec.at;
}

/* The boot clock of an earlier boot means nothing, so such a job goes by the wall clock. */
struct deadline delays_deadline_of(const struct job *job)
{
    if (job->due_boot && job->boot == engine->boot)
        return (struct deadline){DELAY_BOOT, job->due_boot};
    return (struct deadline){DELAY_WALL, job->due_at ? job->due_at : SCHEDULE_NEVER};
}

void delays_add(struct deadline deadline, int64_t id)
{
    if (deadline.due != SCHEDULE_NEVER)
        ordered_set_add(&timers[deadline.clock].queue, (struct set_entry){deadline.due, id});
}

void delays_remove(struct deadline deadline, int64_t id)
{
    ordered_set_remove(&timers[deadline.clock].queue, (struct set_entry){deadline.due, id});
}

static int64_t read_clock(enum delay_clock clock)
{
    return clock == DELAY_BOOT ? clock_boot_ms() : clock_wall_ms();
}

/* The clocks take turns, so that a backlog of one does not hold up the other. */
int64_t delays_take_due(void)
{
    static enum delay_clock clock;
    int64_t id = 0;
    for (int tries = 0; tries < DELAY_CLOCKS && !id; tries++) {
        clock = (clock + 1) % DELAY_CLOCKS;
        id = ordered_set_take(&timers[clock].queue, read_clock(clock));
    }
    return id;
}

static void arm(enum delay_clock clock)
{
    struct clock_timer *timer = &timers[clock];
    const struct set_entry *head = ordered_set_from(&timer->queue, SET_START);
    const int64_t due = head && !engine->failure ? head->key : SCHEDULE_NEVER;
    if (due <= read_clock(clock))
        task_start(on_due);
    if (due == timer->armed_for || on_due->active)
        return;
    struct itimerspec when = {0};
    if (due != SCHEDULE_NEVER)
        when.it_value = (struct timespec){due / 1000, due % 1000 * NS_PER_MS};
    timer->armed_for = due;
    /* This fails if the wall clock was set since the last read, but sets the timer all the same. */
    if (timerfd_settime(timer->fd, TFD_TIMER_ABSTIME | TFD_TIMER_CANCEL_ON_SET, &when, NULL) < 0) {
        clock_changes++;
        if (!engine->failure)
            task_start(on_due);
    }
}

void delays_arm(void)
{
    for (enum delay_clock clock = 0; clock < DELAY_CLOCKS; clock++)
        arm(clock);
}
