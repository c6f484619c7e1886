/* An executor is in contact with its worker, or it is seeking one that it has adopted.
 *
 * In contact, the end of the connection raises `gone`. While seeking, the end of a connection
 * proves nothing (the worker may be exiting, or dying with its lock still held), so a timer with
 * backoff looks again, and raises `gone` only once recover() would reach a verdict. */
#include "daemon/backend/local.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/param.h>

#include "common/fault.h"
#include "common/log.h"
#include "common/process.h"
#include "common/units.h"
#include "daemon/backend/local_channel.h"
#include "daemon/backend/local_evidence.h"
#include "daemon/backend/local_order.h"
#include "daemon/backend/local_spawn.h"
#include "daemon/backend/local_traces.h"

#define SEEK_PAUSE_MAX_MS 1000
#define SILENCE_WARNING_MS 3000
#define OVERDUE_CHECK_MS 1000
/* Signals to a worker that is not reading are dropped past this many. */
#define WAITING_SIGNALS_MAX 1024

struct executor {
    struct executor_setup setup;
    char *pool;
    pid_t pid;
    struct claim claim;
    bool busy, stop_sent;
    struct channel *channel; /* may be NULL while seeking */
    size_t waiting_signals;
    int64_t due; /* by the loop's clock: when the attempt should end. May be UNBOUNDED */

    bool seeking, warned;
    struct buffer deferred; /* messages for when contact is made */
    uv_timer_t timer;
    uint64_t seek_began, seek_pause;
};

static void on_report(void *owner, const struct link_report *report);
static void on_seek_timer(uv_timer_t *timer);

static struct executor *executor_new(const struct executor_setup *setup)
{
    struct executor *executor = xcalloc(1, sizeof *executor);

    executor->setup = *setup;
    executor->setup.pool = executor->pool = xstrdup(setup->pool);
    uv_timer_init(setup->loop, &executor->timer);
    executor->timer.data = executor;
    return executor;
}

static void hang_up(struct executor *executor)
{
    if (executor->channel)
        channel_close(executor->channel);
    executor->channel = NULL;
}

static void on_released(uv_handle_t *timer)
{
    struct executor *executor = timer->data;

    buffer_free(&executor->deferred);
    free(executor->pool);
    free(executor);
}

static void local_release(struct executor *executor)
{
    hang_up(executor);
    uv_close((uv_handle_t *)&executor->timer, on_released);
}

static void append_message(const struct executor *executor, struct buffer *out, enum link_type type,
                           int value)
{
    struct link_header header =
        link_header(type, value, executor->claim.job, executor->claim.attempt);

    buffer_append(out, &header, sizeof header);
}

static void tell(struct executor *executor, enum link_type type, int value)
{
    append_message(executor, &executor->deferred, type, value);
    if (executor->channel && !executor->seeking)
        channel_send(executor->channel, &executor->deferred);
}

/* A stopped worker enforces no timeout and obeys no order. */
static void continue_if_stopped(const struct executor *executor)
{
    if (local_spawn_is_stopped(executor->pid) && process_signal(executor->pid, SIGCONT))
        log_warning("worker %" PRIu32 " of pool %s was stopped by a signal; it is continued, for "
                    "the sake of job %" PRId64,
                    executor->setup.slot, executor->pool, executor->claim.job);
}

static void on_overdue(uv_timer_t *timer)
{
    continue_if_stopped(timer->data);
}

/* While seeking, the timer has other work, and does this on the side. */
static void watch_for_overdue(struct executor *executor)
{
    const int64_t left = executor->due - (int64_t)uv_now(executor->setup.loop);

    if (!executor->seeking && executor->due != UNBOUNDED)
        uv_timer_start(&executor->timer, on_overdue, (uint64_t)MAX(left, 0), OVERDUE_CHECK_MS);
}

static void expect_end(struct executor *executor, int64_t within)
{
    executor->due =
        within == UNBOUNDED ? UNBOUNDED : (int64_t)uv_now(executor->setup.loop) + within;
    watch_for_overdue(executor);
}

static void seek_later(struct executor *executor)
{
    executor->seek_pause = MIN(2 * executor->seek_pause + 1, SEEK_PAUSE_MAX_MS);
    uv_timer_start(&executor->timer, on_seek_timer, executor->seek_pause, 0);
}

static void seek(struct executor *executor)
{
    int socket = executor->channel ? -1 : traces_connect(executor->setup.serial);

    /* With its socket deleted, a signal is the only way left to have it end the job. */
    if (socket < 0 && !executor->channel && errno == ENOENT && executor->stop_sent &&
        !executor->claim.other_pids)
        process_signal(executor->pid, SIGTERM);
    if (socket >= 0)
        executor->channel = channel_open(executor->setup.loop, socket, on_report, executor);
    if (socket >= 0 && executor->channel) {
        AUTO_BUFFER struct buffer message = {0};

        append_message(executor, &message, LINK_ADOPT, 0);
        channel_send(executor->channel, &message);
        fault_point("backend-adopting");
    }
    seek_later(executor);
}

static void warn_of_silence(struct executor *executor, int obstacle)
{
    const struct executor_setup *setup = &executor->setup;

    if (executor->warned || uv_now(setup->loop) - executor->seek_began < SILENCE_WARNING_MS)
        return;
    executor->warned = true;
    log_warning("worker %" PRIu32 " of pool %s %s%s; job %" PRId64 " keeps its slot meanwhile",
                setup->slot, setup->pool, obstacle ? "cannot be examined: " : "is alive but silent",
                obstacle ? strerror(obstacle) : "", executor->claim.job);
}

static void on_seek_timer(uv_timer_t *timer)
{
    struct executor *executor = timer->data;
    struct finding finding;

    evidence_gather(executor->setup.serial, &executor->claim, &finding);
    if (finding.evidence != EVIDENCE_ALIVE) {
        hang_up(executor);
        executor->setup.events->gone(executor->setup.owner);
        return;
    }
    warn_of_silence(executor, finding.obstacle);
    if ((int64_t)uv_now(timer->loop) >= executor->due)
        continue_if_stopped(executor);
    seek(executor);
}

static void on_hello(struct executor *executor, pid_t pid)
{
    executor->pid = pid;
    executor->seeking = false;
    uv_timer_stop(&executor->timer);
    watch_for_overdue(executor);
    fault_point("backend-adopted");
    channel_send(executor->channel, &executor->deferred);
}

static void on_hang_up(struct executor *executor)
{
    hang_up(executor);
    if (!executor->seeking)
        executor->setup.events->gone(executor->setup.owner);
}

static void on_report(void *owner, const struct link_report *report)
{
    struct executor *executor = owner;

    if (report && report->header.type == LINK_DECLINED)
        log_warning("pool %s: job %" PRId64 " goes back to the queue: %.*s", executor->pool,
                    executor->claim.job, (int)sizeof report->outcome.reason,
                    report->outcome.reason);
    if (!report || !executor->busy || report->header.job != executor->claim.job ||
        report->header.attempt != executor->claim.attempt ||
        report->header.type != (executor->seeking ? LINK_HELLO : LINK_ENDED)) {
        on_hang_up(executor);
    } else if (executor->seeking) {
        on_hello(executor, report->header.value);
    } else {
        executor->busy = false;
        uv_timer_stop(&executor->timer);
        fault_point("backend-ended");
        executor->setup.events->ended(executor->setup.owner, &report->outcome);
    }
}

static struct executor *local_hire(const struct executor_setup *setup, struct error *error)
{
    pid_t pid = 0;
    int socket = local_spawn(setup, &pid, error);

    if (socket < 0)
        return NULL;
    struct executor *executor = executor_new(setup);
    executor->pid = pid;
    executor->channel = channel_open(setup->loop, socket, on_report, executor);
    if (!executor->channel) {
        error_set(error, ERROR_UNAVAILABLE, "cannot watch a worker: %s", strerror(errno));
        local_release(executor);
        traces_remove(setup->serial);
        return NULL;
    }
    fault_point("backend-hired");
    return executor;
}

static void local_run(struct executor *executor, const struct launch *launch)
{
    AUTO_BUFFER struct buffer message = {0};

    executor->claim = (struct claim){launch->job, launch->attempt, .same_boot = true};
    executor->busy = true;
    executor->stop_sent = false;
    expect_end(executor, launch->spec->timeout);
    local_order_write(&message, launch, executor->pool, executor->setup.slot);
    fault_point("backend-run");
    if (executor->channel)
        channel_send(executor->channel, &message);
    fault_point("backend-sent");
}

static void local_stop(struct executor *executor, enum ending ending)
{
    if (!executor->busy || executor->stop_sent)
        return;
    executor->stop_sent = true;
    fault_point("backend-stop");
    tell(executor, LINK_STOP, (int)ending);
    expect_end(executor, OVERDUE_CHECK_MS);
}

static void local_signal(struct executor *executor, int number)
{
    if (!executor->seeking && executor->channel && !channel_is_backed_up(executor->channel))
        executor->waiting_signals = 0;
    if (executor->busy && executor->waiting_signals++ < WAITING_SIGNALS_MAX)
        tell(executor, LINK_SIGNAL, number);
}

static pid_t local_pid(const struct executor *executor)
{
    return executor->pid;
}

static bool local_describe(const struct executor *executor, struct buffer *text)
{
    if (local_spawn_is_stopped(executor->pid))
        buffer_printf(text,
                      "its worker is stopped by a signal, until the timeout, a cancel or "
                      "`kill -CONT %d`",
                      executor->pid);
    return true;
}

static enum evidence local_recover(const struct executor_setup *setup, const struct claim *claim,
                                   struct executor **adopted, struct outcome *outcome)
{
    struct finding finding;

    evidence_gather(setup->serial, claim, &finding);
    if (finding.evidence == EVIDENCE_ENDED)
        *outcome = finding.outcome;
    if (finding.evidence != EVIDENCE_ALIVE)
        return finding.evidence;

    struct executor *executor = executor_new(setup);
    executor->pid = finding.worker;
    executor->claim = *claim;
    executor->busy = executor->seeking = true;
    executor->seek_began = uv_now(setup->loop);
    expect_end(executor, claim->timeout);
    seek(executor);
    *adopted = executor;
    return EVIDENCE_ALIVE;
}

const struct backend local_backend = {
    .spawn = local_hire,
    .run = local_run,
    .stop = local_stop,
    .signal = local_signal,
    .pid = local_pid,
    .describe = local_describe,
    .release = local_release,
    .recover = local_recover,
    .forget = traces_remove,
    .forget_others = traces_remove_others,
};

bool local_start(uv_loop_t *loop, struct error *error)
{
    return local_spawn_start(loop, error);
}
