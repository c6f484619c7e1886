/* The order of writes to the record is what lets recovery know what happened:
 *
 *   1. STARTED, before any process exists. If this fails, nothing runs.
 *   2. The leader's pid, written by each child itself before it execs.
 *   3. ENDED with the result, before the after hook and before the daemon is told.
 *
 * If not one process could be made, the attempt is taken off the record and declined. The job then
 * keeps its place in the queue. If it failed instead, a brief shortage would fail every queued job.
 */
#include "daemon/worker/attempt.h"

#include <signal.h>
#include <stdlib.h>

#include "common/cgroup.h"
#include "common/fault.h"
#include "common/log_files.h"
#include "common/outcome_reason.h"
#include "common/process.h"
#include "common/tree.h"
#include "common/units.h"
#include "daemon/worker/command.h"
#include "daemon/worker/hook.h"
#include "daemon/worker/meter.h"
#include "daemon/worker/settings.h"
#include "daemon/worker/terminal.h"

#define HOOK_UMASK 022
#define HOOK_KILL_GRACE_MS 2000
/* A shutdown may signal the job a moment before its worker. */
#define TERMINATION_LAG_MS 250

/* The daemon hears of memory that has changed by this share, and by so many bytes. */
#define CHANGE_SHARE 20
#define CHANGE_LEAST (1 << 20)

enum part { PART_BEFORE, PART_JOB, PART_AFTER };

struct attempt {
    const struct request *run;
    struct connection *connection;
    struct record *record;
    enum part part;
    bool part_spawned;
    bool forked;      /* for any part; or it has failed in a way that is no shortage */
    enum ending stop; /* ENDING_NATURAL until the daemon or a signal asks for one */
    bool terminated;  /* a signal has told the worker to end */
    bool signalled;   /* the daemon had us signal the job */
    struct last_line hook_output;
    struct meter meter;
    struct tree_timing timing;
    struct terminal *terminal; /* while the job itself runs, if it has one */
};

enum { POLL_DAEMON, POLL_TERMINATION, POLL_TERMINAL };

static size_t watch_descriptors(void *context, struct pollfd *fds)
{
    static const char *const points[] = {"worker-in-before", "worker-spawned", "worker-in-after"};
    struct attempt *attempt = context;

    if (!attempt->part_spawned)
        fault_point(points[attempt->part]);
    attempt->part_spawned = true;
    fds[POLL_DAEMON] =
        (struct pollfd){.fd = connection_descriptor(attempt->connection), .events = POLLIN};
    fds[POLL_TERMINATION] = (struct pollfd){
        .fd = attempt->terminated ? -1 : attempt->connection->termination, .events = POLLIN};
    return POLL_TERMINAL +
           (attempt->terminal ? terminal_watch(attempt->terminal, fds + POLL_TERMINAL) : 0);
}

static void stop_part(struct attempt *attempt, struct tree *tree, enum ending ending)
{
    if (attempt->stop != ENDING_NATURAL || attempt->part == PART_AFTER)
        return;
    attempt->stop = ending;
    tree_stop(tree, ending);
}

/* A type that we do not know comes from a later release, and is skipped. */
static void handle_request(struct attempt *attempt, struct tree *tree,
                           const struct request *request)
{
    const struct wire_header *header = &request->header;

    if (header->type == MESSAGE_ADOPT &&
        connection_answer_adopt(attempt->connection, request, attempt->record))
        attempt->record->memory = 0;
    else if (header->type == MESSAGE_RUN)
        connection_close(attempt->connection);
    if (!record_is_about(attempt->record, header->job, header->attempt) ||
        attempt->part == PART_AFTER)
        return;
    if (header->type == MESSAGE_SIGNAL) {
        attempt->signalled = true;
        tree_signal(tree, request->value);
    } else if (header->type == MESSAGE_STOP) {
        stop_part(attempt, tree, (enum ending)request->value);
    } else if (header->type == MESSAGE_ADJUST) {
        attempt->timing = request->timing;
    }
}

static void on_readable(void *context, struct tree *tree, const struct pollfd *fds, size_t count)
{
    struct attempt *attempt = context;
    AUTO_BUFFER struct buffer bytes = {0};
    struct request request;

    if (count > POLL_TERMINAL)
        terminal_serve(attempt->terminal, tree, fds + POLL_TERMINAL);
    if (fds[POLL_TERMINATION].revents) {
        attempt->terminated = true;
        stop_part(attempt, tree, ENDING_INTERRUPTED);
    }
    if (fds[POLL_DAEMON].revents && connection_receive(attempt->connection, &request, &bytes))
        handle_request(attempt, tree, &request);
}

static void on_ended(void *context, struct tree *tree)
{
    const struct attempt *attempt = context;

    if (attempt->terminal)
        terminal_drain(attempt->terminal, tree);
}

static int64_t sample(void *context, struct tree *tree)
{
    struct attempt *attempt = context;
    const struct meter *meter = &attempt->meter;
    int64_t *told = &attempt->record->memory;

    if (!meter_sample(&attempt->meter))
        tree_kill(tree, ENDING_OVER_MEMORY);
    if (attempt->run->needs.learned && attempt->connection->known &&
        llabs(meter->memory - *told) > MAX(*told / CHANGE_SHARE, CHANGE_LEAST)) {
        *told = meter->memory;
        connection_send(attempt->connection, MESSAGE_MEASURED, attempt->record);
    }
    return meter->pause;
}

static bool kill_group(void *context)
{
    const struct attempt *attempt = context;

    return *attempt->record->group && cgroup_kill(attempt->record->group);
}

/* Runs in the vfork child, with the worker's rights and before anything that the job supplied has
 * taken effect. It ends as the job's user. */
static const char *prepare_child(void *context)
{
    struct attempt *attempt = context;
    struct record *record = attempt->record;

    attempt->forked = true;
    record->leader = getpid();
    record->leader_ticks = process_ticks_now();
    if (!record_write(WORKER_FD_RECORD, record))
        return "write the worker's record";
    if (attempt->part == PART_JOB && !meter_enter(&attempt->meter))
        return "enter the job's cgroup";
    return settings_apply(attempt->run);
}

static struct log_name log_of(const struct request *run, enum stream stream)
{
    return (struct log_name){run->header.job, run->header.attempt, stream};
}

static int open_job_log(void *context, enum stream stream)
{
    const struct attempt *attempt = context;
    struct stand_in *stand_in = attempt->connection->stand_in;

    return stand_in ? stand_in->open_log(stand_in, stream)
                    : log_file_create(log_of(attempt->run, stream));
}

static size_t keep_hook_output(void *context, UNUSED enum stream stream, const char *data,
                               size_t length)
{
    struct attempt *attempt = context;

    last_line_feed(&attempt->hook_output, data, length);
    return length;
}

static struct tree_host begin_part(struct attempt *attempt, enum part part)
{
    attempt->part = part;
    attempt->part_spawned = false;
    attempt->hook_output = (struct last_line){0};
    return (struct tree_host){
        .context = attempt,
        .dedicated = true,
        .keep = part == PART_JOB ? NULL : keep_hook_output,
        .open_log = open_job_log,
        /* The daemon hears of the outcome only after the hook. */
        .holds_short_output = part == PART_JOB && attempt->run->after_hook.length == 0 &&
                              !attempt->terminal && !attempt->connection->stand_in,
        .watch = watch_descriptors,
        .ready = on_readable,
        .ended = on_ended,
        .timing = part == PART_JOB ? &attempt->timing : NULL,
        .tick = part == PART_JOB && attempt->run->needs.any ? sample : NULL,
        .kill = kill_group,
        .prepare = prepare_child,
    };
}

static void run_part(struct attempt *attempt, enum part part, const struct tree_command *command,
                     struct outcome *outcome)
{
    const struct tree_host host = begin_part(attempt, part);

    tree_run(command, &host, outcome);
    attempt->record->leader = 0;
}

static bool read_env(struct attempt *attempt, struct buffer *env, struct outcome *outcome)
{
    const struct tree_host host = begin_part(attempt, PART_BEFORE);
    const bool read = command_read_env(attempt->run, &host, env, outcome);

    attempt->record->leader = 0;
    if (attempt->stop)
        *outcome = outcome_without_status(attempt->stop);
    return read && !attempt->stop;
}

static bool open_terminal(struct attempt *attempt, struct tree_command *command,
                          struct outcome *outcome)
{
    attempt->terminal = terminal_open(attempt->run);
    if (attempt->terminal) {
        command->terminal = terminal_slave(attempt->terminal);
        return true;
    }
    const char *cause = strerror(errno);

    attempt->forked = true;
    *outcome = outcome_without_status(ENDING_NOT_RUN);
    outcome_add_reason(outcome, "cannot make the job's terminal: %s", cause);
    return false;
}

static void run_job(struct attempt *attempt, struct outcome *outcome)
{
    const struct request *run = attempt->run;
    AUTO_BUFFER struct buffer env = {0};
    struct tree_command command = command_of(run, &env);

    if (!read_env(attempt, &env, outcome) ||
        (run->terminal.rows && !open_terminal(attempt, &command, outcome)))
        return;
    meter_begin(&attempt->meter, run, attempt->record);
    run_part(attempt, PART_JOB, &command, outcome);
    if (attempt->terminal)
        terminal_close(attempt->terminal);
    attempt->terminal = NULL;
    meter_end(&attempt->meter, outcome);
    for (enum stream stream = 0; stream < STREAM_COUNT; stream++)
        if (outcome->streams[stream].kept == 0 && outcome->streams[stream].dropped > 0)
            log_file_remove(log_of(run, stream));
    fault_point("worker-waited");
}

/* If the hook fails, says why in the reason of *result. */
static bool run_hook(struct attempt *attempt, enum part part, struct outcome *result)
{
    const struct request *run = attempt->run;
    AUTO_BUFFER struct buffer words = {0};
    AUTO_BUFFER struct buffer env = {0};
    const struct tree_command command = {
        .words = &words,
        .env = &env,
        .cwd = buffer_text(&run->cwd),
        .cwd_optional = true,
        .umask = HOOK_UMASK,
        .merge_output = true,
        .timeout = run->hook_timeout,
        .kill_grace = MIN(run->hook_timeout, HOOK_KILL_GRACE_MS),
        .max_output = UNBOUNDED,
    };
    struct outcome hook;

    buffer_append_word(&words, "/bin/sh");
    buffer_append_word(&words, "-c");
    buffer_append_word(&words,
                       buffer_text(part == PART_BEFORE ? &run->before_hook : &run->after_hook));
    hook_env(run, part == PART_AFTER ? result : NULL, &env);
    run_part(attempt, part, &command, &hook);
    if (hook.ending == ENDING_NATURAL && hook.exit_code == 0)
        return true;
    if (hook.ending >= ENDING_CANCELLED)
        return false;
    AUTO_BUFFER struct buffer how = {0};
    hook_explain(run->hook_timeout, &hook, &how);
    outcome_add_reason(result, "the %s hook %s%s%s", part == PART_BEFORE ? "before" : "after",
                       how.data, attempt->hook_output.length > 0 ? ": " : "",
                       attempt->hook_output.text);
    return false;
}

/* True if the job is to run; otherwise *result is final. */
static bool pass_before_hook(struct attempt *attempt, struct outcome *result)
{
    if (attempt->run->before_hook.length == 0)
        return true;
    struct outcome refusal = outcome_without_status(ENDING_NOT_RUN);
    if (run_hook(attempt, PART_BEFORE, &refusal) && attempt->stop == ENDING_NATURAL)
        return true;
    *result = outcome_without_status(attempt->stop ? attempt->stop : ENDING_NOT_RUN);
    if (attempt->stop)
        outcome_add_reason(result, "it was stopped during the before hook");
    else
        outcome_add_reason(result, "%s; the job's own command did not run", refusal.reason);
    return false;
}

/* A job that fails just as its worker gets TERM has most likely had the same signal. */
static void note_termination(const struct attempt *attempt, struct outcome *result)
{
    const bool failed = result->ending <= ENDING_NOT_RUN && result->exit_code != 0;
    const bool by_term = result->signal == SIGTERM || result->exit_code == 128 + SIGTERM;
    struct pollfd termination = {.fd = attempt->connection->termination, .events = POLLIN};

    if (!failed && result->ending != ENDING_INTERRUPTED)
        return;
    if (poll(&termination, 1, failed && by_term && !attempt->signalled ? TERMINATION_LAG_MS : 0) >
        0) {
        result->ending = ENDING_INTERRUPTED;
        outcome_add_reason(result, "a signal told its worker to end, as at a shutdown");
    }
}

/* When a start is committed, so are the results before it, and their output need not linger. */
static bool record_start(const struct request *run, struct record *record)
{
    if (run->position == 0 && record->position > 0)
        TEMP_FAILURE_RETRY(ftruncate(WORKER_FD_RECORD, RECORD_BYTES));
    *record = (struct record){.header = {.job = run->header.job, .attempt = run->header.attempt},
                              .stage = RECORD_STARTED,
                              .worker = record->worker,
                              .position = run->position,
                              .adjustable = true};
    errno = EIO;
    return !fault_point("worker-received") && record_write(WORKER_FD_RECORD, record);
}

/* If the write fails, the daemon still hears the result; without a daemon the attempt is lost. */
static bool record_end(const struct attempt *attempt, const struct outcome *result)
{
    struct record *record = attempt->record;
    struct stand_in *stand_in = attempt->connection->stand_in;

    if (stand_in)
        stand_in->ended(stand_in, result);
    record->stage = RECORD_ENDED;
    record->outcome = *result;
    return !fault_point("worker-recording") && record_write(WORKER_FD_RECORD, record);
}

static void decline(const struct attempt *attempt, const struct outcome *why)
{
    attempt->record->outcome = *why;
    connection_send(attempt->connection, MESSAGE_DECLINED, attempt->record);
    connection_close(attempt->connection);
}

bool attempt_run(const struct request *run, struct connection *connection, struct record *record)
{
    struct attempt attempt = {.run = run, .connection = connection, .record = record};
    struct outcome result;

    if (!record_start(run, record)) {
        const char *cause = strerror(errno);

        result = outcome_without_status(ENDING_NOT_RUN);
        outcome_add_reason(&result, "cannot write the worker's record: %s", cause);
        decline(&attempt, &result);
        return false;
    }
    fault_point("worker-started");
    if (pass_before_hook(&attempt, &result))
        run_job(&attempt, &result);
    if (!attempt.forked &&
        record_write(WORKER_FD_RECORD, &(struct record){.stage = RECORD_EMPTY,
                                                        .worker = record->worker,
                                                        .position = record->position})) {
        decline(&attempt, &result);
        return false;
    }
    note_termination(&attempt, &result);
    bool recorded = record_end(&attempt, &result);
    fault_point("worker-ended");
    if (run->after_hook.length > 0) {
        run_hook(&attempt, PART_AFTER, &result);
        recorded = record_end(&attempt, &result);
    }
    return recorded && !attempt.terminated && !result.left_running;
}
