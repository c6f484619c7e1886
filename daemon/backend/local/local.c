/* The back end whose executors are poold-worker processes on this machine.
 *
 * An executor is either connected to its worker, or adopting one that has yet to say HELLO. Once it
 * is connected, the end of the connection raises `gone`. While it is adopting, the end of a
 * connection proves nothing (the worker may be exiting, or dying with its lock still held), so a
 * timer with backoff looks again, and raises `gone` only once recover() would reach a verdict. */
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>

#include "common/fault.h"
#include "common/log.h"
#include "common/outcome_reason.h"
#include "common/process.h"
#include "common/units.h"
#include "daemon/backend/channel.h"
#include "daemon/backend/local/board_seat.h"
#include "daemon/backend/local/codec.h"
#include "daemon/backend/local/delivery.h"
#include "daemon/backend/local/recovery.h"
#include "daemon/backend/local/spawn.h"
#include "daemon/backend/local/worker_files.h"
#include "daemon/backend/run_request.h"

#define ADOPT_PAUSE_MAX_MS 1000
#define SILENCE_WARNING_MS 3000
#define OVERDUE_CHECK_MS 1000
/* Signals to a worker that is not reading are dropped past this many. */
#define WAITING_SIGNALS_MAX 1024

struct executor {
    struct executor_setup setup;
    char *pool;
    pid_t pid;
    uint16_t version; /* of the messages that the worker reads */
    struct claim claim;
    bool busy, stop_sent, outdated, adjustable;
    struct channel *channel; /* may be NULL while adopting */
    size_t waiting_signals;
    int64_t due; /* by the loop's clock: when the attempt should end. May be UNBOUNDED */

    struct board *board;
    struct board_seat seat;
    int record;        /* open once the worker may claim, since it then reports only its last job */
    uint32_t position; /* of the attempt in the record */

    bool adopting, warned;
    struct buffer deferred; /* struct control items, to send after HELLO */
    uv_timer_t timer;
    uint64_t adopting_since, retry_pause;
};

static void on_input(void *owner, struct buffer *inbox, bool ended);
static void on_adopt_timer(uv_timer_t *timer);

static struct executor *executor_new(const struct executor_setup *setup, pid_t pid)
{
    struct executor *executor = xcalloc(1, sizeof *executor);

    executor->setup = *setup;
    executor->setup.pool = executor->pool = xstrdup(setup->pool);
    executor->pid = pid;
    executor->version = WIRE_VERSION;
    executor->record = -1;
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
    board_leave(&executor->seat);
    close_pointee(&executor->record);
    uv_close((uv_handle_t *)&executor->timer, on_released);
}

/* Until HELLO the connection may yet be dropped, and the worker's version is unknown. */
static void send_control(struct executor *executor, struct control control)
{
    if (executor->adopting && control.type != MESSAGE_ADOPT)
        buffer_append(&executor->deferred, &control, sizeof control);
    else if (executor->channel)
        channel_send(executor->channel,
                     codec_encode_control(executor->version, control, &executor->claim));
}

/* A stopped worker enforces no timeout and reads no request. */
static void continue_if_stopped(uv_timer_t *timer)
{
    const struct executor *executor = timer->data;

    if (worker_is_stopped(executor->pid) && process_signal(executor->pid, SIGCONT))
        log_warning("worker %" PRIu32 " of pool %s was stopped by a signal; it is continued, for "
                    "the sake of job %" PRId64,
                    executor->setup.slot, executor->pool, executor->claim.job);
}

/* While adopting, on_adopt_timer() has the timer, and makes this check too. */
static void watch_for_overdue(struct executor *executor)
{
    const int64_t left = executor->due - (int64_t)uv_now(executor->setup.loop);

    if (!executor->adopting && executor->due != UNBOUNDED)
        uv_timer_start(&executor->timer, continue_if_stopped, (uint64_t)MAX(left, 0),
                       OVERDUE_CHECK_MS);
}

static void expect_end(struct executor *executor, int64_t within)
{
    executor->due =
        within == UNBOUNDED ? UNBOUNDED : (int64_t)uv_now(executor->setup.loop) + within;
    watch_for_overdue(executor);
}

static void connect_to_worker(struct executor *executor)
{
    const int socket = worker_files_connect(executor->setup.serial);

    /* With its socket deleted, a signal is the only way left to have it end the job. */
    if (socket < 0 && errno == ENOENT && executor->stop_sent && !executor->claim.other_pids)
        process_signal(executor->pid, SIGTERM);
    executor->channel = channel_open(executor->setup.loop, socket, on_input, executor);
    if (!executor->channel)
        return;
    send_control(executor, (struct control){.type = MESSAGE_ADOPT});
    fault_point("backend-adopting");
}

static void try_adopt(struct executor *executor)
{
    if (!executor->channel)
        connect_to_worker(executor);
    executor->retry_pause = MIN(2 * executor->retry_pause + 1, ADOPT_PAUSE_MAX_MS);
    uv_timer_start(&executor->timer, on_adopt_timer, executor->retry_pause, 0);
}

static void warn_of_silence(struct executor *executor, int obstacle)
{
    const struct executor_setup *setup = &executor->setup;

    if (executor->warned || uv_now(setup->loop) - executor->adopting_since < SILENCE_WARNING_MS)
        return;
    executor->warned = true;
    log_warning("worker %" PRIu32 " of pool %s %s%s; job %" PRId64 " keeps its slot meanwhile",
                setup->slot, setup->pool, obstacle ? "cannot be examined: " : "is alive but silent",
                obstacle ? strerror(obstacle) : "", executor->claim.job);
}

static void on_adopt_timer(uv_timer_t *timer)
{
    struct executor *executor = timer->data;
    struct finding finding;

    recovery_inspect_worker(executor->setup.serial, &executor->claim, &finding);
    if (finding.recovery != RECOVERY_ALIVE) {
        hang_up(executor);
        executor->setup.events->gone(executor->setup.owner, NULL);
        return;
    }
    warn_of_silence(executor, finding.obstacle);
    if ((int64_t)uv_now(timer->loop) >= executor->due)
        continue_if_stopped(timer);
    try_adopt(executor);
}

static void on_hello(struct executor *executor, const struct record *hello)
{
    const struct control *deferred = (const void *)executor->deferred.data;

    executor->pid = hello->worker;
    executor->version = hello->header.version;
    executor->outdated =
        executor->version != WIRE_VERSION || !worker_runs_our_program(executor->pid);
    executor->adjustable = hello->adjustable;
    executor->adopting = false;
    uv_timer_stop(&executor->timer);
    watch_for_overdue(executor);
    fault_point("backend-adopted");
    for (size_t i = 0; i < executor->deferred.length / sizeof *deferred; i++)
        send_control(executor, deferred[i]);
}

static bool is_expected(const struct executor *executor, const struct wire_header *header)
{
    return executor->busy && header->job == executor->claim.job &&
           header->attempt == executor->claim.attempt &&
           header->type == (executor->adopting ? MESSAGE_HELLO : MESSAGE_ENDED);
}

/* `message` is NULL if the connection has ended, or makes no sense. */
static void on_message(struct executor *executor, const struct record *message)
{
    if (message && message->header.type == MESSAGE_MEASURED) {
        executor->setup.events->measured(executor->setup.owner, message->memory);
        return;
    }
    /* What it has claimed comes first. If we hang up, it must claim no more. */
    if (executor->board)
        board_withdraw(executor->board);

    if (message && message->header.type == MESSAGE_DECLINED)
        log_warning("pool %s: job %" PRId64 " goes back to the queue: %s", executor->pool,
                    executor->claim.job, message->outcome.reason);
    if (!message || !is_expected(executor, &message->header)) {
        hang_up(executor);
        if (!executor->adopting)
            executor->setup.events->gone(executor->setup.owner, NULL);
    } else if (executor->adopting) {
        on_hello(executor, message);
    } else {
        executor->busy = false;
        executor->outdated |= message->outcome.left_running != 0;
        executor->position = message->position;
        uv_timer_stop(&executor->timer);
        fault_point("backend-ended");
        executor->setup.events->ended(executor->setup.owner, &message->outcome);
    }
}

static void on_input(void *owner, struct buffer *inbox, bool ended)
{
    struct executor *executor = owner;
    struct record message;

    while (executor->channel) {
        const ssize_t size = ended ? -1 : codec_decode_message(inbox, &message);

        if (size == 0)
            return;
        buffer_consume(inbox, (size_t)MAX(size, 0));
        on_message(executor, size > 0 ? &message : NULL);
    }
}

static struct executor *local_spawn(const struct executor_setup *setup, struct error *error)
{
    pid_t pid = 0;
    int socket = spawn_worker(setup, &pid, error);

    if (socket < 0)
        return NULL;
    struct executor *executor = executor_new(setup, pid);
    executor->adjustable = true;
    executor->channel = channel_open(setup->loop, socket, on_input, executor);
    if (!executor->channel) {
        error_set(error, ERROR_UNAVAILABLE, "cannot watch a worker: %s", strerror(errno));
        local_release(executor);
        worker_files_remove(setup->serial);
        return NULL;
    }
    fault_point("backend-spawned");
    return executor;
}

static void begin_attempt(struct executor *executor, const struct claim *claim, bool ahead)
{
    executor->claim = *claim;
    executor->position = ahead ? record_next_position(executor->position) : 0;
    executor->busy = true;
    executor->stop_sent = false;
    uv_timer_stop(&executor->timer);
    expect_end(executor, claim->timeout);
}

static void on_claimed(struct board_seat *seat, const struct claim *claim, int64_t at)
{
    struct executor *executor = CONTAINER_OF(seat, struct executor, seat);
    struct record record;

    if (worker_files_read_record(executor->record, executor->position, &record) != 0 ||
        !record_is_about(&record, executor->claim.job, executor->claim.attempt)) {
        record.outcome = outcome_without_status(ENDING_LOST);
        outcome_add_reason(&record.outcome, "its worker's record is damaged");
    }
    begin_attempt(executor, claim, true);
    executor->setup.events->claimed(executor->setup.owner, &record.outcome, claim->job, at);
}

/* Returns whether the worker may claim jobs from it. */
static bool join_board(struct executor *executor, struct board *board)
{
    if (!board || !board_has_file(board))
        return false;
    if (executor->record < 0)
        executor->record = worker_files_open_record(executor->setup.serial);
    if (executor->record < 0)
        return false;
    executor->board = board;
    executor->seat.slot = executor->setup.slot;
    executor->seat.claimed = on_claimed;
    board_sit(board, &executor->seat, executor->setup.serial);
    return true;
}

static void local_run(struct executor *executor, const struct launch *launch)
{
    const struct claim claim = {launch->job, launch->attempt, .same_boot = true,
                                .timeout = launch->spec->timeout};

    begin_attempt(executor, &claim, launch->ahead);
    const struct run_context context = {
        .slot = executor->setup.slot,
        .position = executor->position,
        .board = join_board(executor, launch->board) ? board_path(launch->board) : NULL,
    };
    fault_point("backend-run");
    if (executor->channel)
        channel_send(executor->channel, run_request_encode(launch, &context));
    fault_point("backend-sent");
}

static void local_stop(struct executor *executor, enum ending ending)
{
    if (!executor->busy || executor->stop_sent)
        return;
    executor->stop_sent = true;
    fault_point("backend-stop");
    send_control(executor, (struct control){MESSAGE_STOP, .value = (int)ending});
    expect_end(executor, OVERDUE_CHECK_MS);
}

static void local_signal(struct executor *executor, int number)
{
    if (!executor->adopting && executor->channel && !channel_is_backed_up(executor->channel))
        executor->waiting_signals = 0;
    if (executor->busy && executor->waiting_signals++ < WAITING_SIGNALS_MAX)
        send_control(executor, (struct control){MESSAGE_SIGNAL, .value = number});
}

static bool local_can_adjust(const struct executor *executor)
{
    return executor->adjustable;
}

/* The timeout may now be sooner. Looking for a stopped worker too early does no harm. */
static void local_adjust(struct executor *executor, struct tree_timing timing)
{
    if (!executor->busy || !executor->adjustable)
        return;
    fault_point("backend-adjust");
    send_control(executor, (struct control){MESSAGE_ADJUST, .timing = timing});
    if (timing.timeout != UNBOUNDED && executor->due == UNBOUNDED)
        expect_end(executor, timing.timeout);
}

static pid_t local_job_pid(const struct executor *executor, int64_t job, int64_t attempt)
{
    AUTO_CLOSE int fd = worker_files_open_record(executor->setup.serial);
    struct record record;

    return fd >= 0 && worker_files_find_record(fd, job, attempt, &record) == 0 &&
                   record_is_about(&record, job, attempt)
               ? record.leader
               : 0;
}

static void local_erase(struct executor *executor)
{
    if (worker_files_empty_record(executor->setup.serial))
        executor->position = 0;
}

static pid_t local_pid(const struct executor *executor)
{
    return executor->pid;
}

static bool local_is_outdated(const struct executor *executor,
                              UNUSED const struct pool_settings *settings)
{
    return executor->outdated;
}

static bool local_describe(const struct executor *executor, struct buffer *text)
{
    if (worker_is_stopped(executor->pid))
        buffer_printf(text,
                      "its worker is stopped by a signal, until the timeout, a cancel or "
                      "`kill -CONT %d`",
                      executor->pid);
    return true;
}

static enum recovery local_recover(const struct executor_setup *setup, const struct claim *claim,
                                   struct executor **adopted, struct outcome *outcome)
{
    struct finding finding;

    recovery_inspect_worker(setup->serial, claim, &finding);
    if (finding.recovery == RECOVERY_ENDED) {
        *outcome = finding.outcome;
        unlink(record_terminal_address(claim->job, claim->attempt).sun_path);
    }
    if (finding.recovery != RECOVERY_ALIVE)
        return finding.recovery;

    struct executor *executor = executor_new(setup, finding.worker);
    executor->claim = *claim;
    executor->busy = executor->adopting = true;
    executor->adjustable = finding.adjustable;
    executor->adopting_since = uv_now(setup->loop);
    expect_end(executor, claim->timeout);
    try_adopt(executor);
    *adopted = executor;
    return RECOVERY_ALIVE;
}

const struct backend local_backend = {
    .init = spawn_init,
    .spawn = local_spawn,
    .run = local_run,
    .stop = local_stop,
    .signal = local_signal,
    .can_adjust = local_can_adjust,
    .adjust = local_adjust,
    .pid = local_pid,
    .job_pid = local_job_pid,
    .erase = local_erase,
    .describe = local_describe,
    .is_outdated = local_is_outdated,
    .release = local_release,
    .recover = local_recover,
    .forget = worker_files_remove,
    .stop_others = worker_files_stop_others,
    .forget_others = worker_files_remove_others,
    .open_terminal = worker_files_connect_terminal,
    .deliver = delivery_start,
    .check_delivery = delivery_check,
};
