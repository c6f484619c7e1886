/* The order of writes to the record is what lets recovery tell the truth:
 *
 *   1. STARTED, before any process exists. If this fails, nothing runs.
 *   2. The leader's pid, written by each child itself before it execs.
 *   3. ENDED with the result, before the after hook and before the daemon is told.
 *
 * If not one process could be made, the attempt is taken off the record and declined. The job then
 * keeps its place, where failing it would burn through the whole queue in a passing shortage. */
#include "daemon/worker/attempt.h"

#include <signal.h>
#include <sys/param.h>

#include "common/fault.h"
#include "common/log_files.h"
#include "common/outcome_reason.h"
#include "common/process.h"
#include "common/tree.h"
#include "common/units.h"
#include "daemon/worker/last_line.h"
#include "daemon/worker/settings.h"
#include "daemon/worker/termination.h"

#define HOOK_UMASK 022
#define HOOK_KILL_GRACE_MS 2000
/* A shutdown may signal the job a moment before its worker. */
#define TERMINATION_LAG_MS 250

enum part { PART_BEFORE, PART_JOB, PART_AFTER };

struct attempt {
    const struct order *order;
    struct uplink *uplink;
    struct record *record;
    enum part part;
    bool part_spawned;
    bool forked;      /* for any part */
    enum ending stop; /* ENDING_NATURAL until the daemon or a signal asks for one */
    bool terminated;  /* see termination.h */
    bool signalled;   /* the daemon had us signal the job */
    struct last_line hook_output;
};

static bool concerns(const struct link_header *header, const struct record *record)
{
    return record->stage != RECORD_EMPTY && header->job == record->job &&
           header->attempt == record->attempt;
}

bool attempt_answer_adopt(struct uplink *uplink, const struct record *record)
{
    if (!concerns(&uplink->header, record)) {
        uplink_hang_up(uplink);
        return false;
    }
    fault_point("worker-adopting");
    uplink->known = true;
    uplink_send(uplink, link_header(LINK_HELLO, record->worker, record->job, record->attempt),
                NULL);
    return true;
}

static size_t watch_link(void *context, struct pollfd *fds)
{
    static const char *const points[] = {"worker-in-before", "worker-spawned", "worker-in-after"};
    struct attempt *attempt = context;

    if (!attempt->part_spawned)
        fault_point(points[attempt->part]);
    attempt->part_spawned = true;
    fds[0] = (struct pollfd){.fd = uplink_descriptor(attempt->uplink), .events = POLLIN};
    fds[1] = (struct pollfd){.fd = termination_descriptor(), .events = POLLIN};
    return attempt->terminated ? 1 : 2;
}

static void stop_part(struct attempt *attempt, struct tree *tree, enum ending ending)
{
    if (attempt->stop != ENDING_NATURAL || attempt->part == PART_AFTER)
        return;
    attempt->stop = ending;
    tree_stop(tree, ending);
}

static void serve_link(void *context, struct tree *tree, const struct pollfd *fds, size_t count)
{
    struct attempt *attempt = context;
    const struct link_header *header = &attempt->uplink->header;

    if (count > 1 && fds[1].revents) {
        attempt->terminated = true;
        stop_part(attempt, tree, ENDING_INTERRUPTED);
    }
    if (!fds[0].revents || !uplink_receive(attempt->uplink))
        return;
    if (header->type == LINK_ADOPT) {
        attempt_answer_adopt(attempt->uplink, attempt->record);
    } else if (header->type != LINK_STOP && header->type != LINK_SIGNAL) {
        uplink_hang_up(attempt->uplink);
    } else if (!concerns(header, attempt->record) || attempt->part == PART_AFTER) {
        return;
    } else if (header->type == LINK_SIGNAL) {
        attempt->signalled = true;
        tree_signal(tree, header->value);
    } else {
        stop_part(attempt, tree, (enum ending)header->value);
    }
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
    const char *action = settings_apply(&attempt->order->run.settings);
    return action ? action
                  : settings_become_user(&attempt->order->run, &attempt->order->texts[LINK_GROUPS]);
}

static struct log_name log_of(const struct order *order, enum stream stream)
{
    return (struct log_name){order->job, order->attempt, stream};
}

static int open_job_log(void *context, enum stream stream)
{
    const struct attempt *attempt = context;

    return log_file_create(log_of(attempt->order, stream));
}

static size_t keep_hook_output(void *context, enum stream stream, const char *data, size_t length)
{
    struct attempt *attempt = context;

    (void)stream;
    last_line_feed(&attempt->hook_output, data, length);
    return length;
}

static void run_part(struct attempt *attempt, enum part part, const struct tree_command *command,
                     struct outcome *outcome)
{
    const struct tree_host host = {
        .context = attempt,
        .dedicated = true,
        .keep = part == PART_JOB ? NULL : keep_hook_output,
        .open_log = open_job_log,
        .watch = watch_link,
        .ready = serve_link,
        .prepare = prepare_child,
    };

    attempt->part = part;
    attempt->part_spawned = false;
    attempt->hook_output = (struct last_line){0};
    tree_run(command, &host, outcome);
    attempt->record->leader = 0;
}

static void run_job(struct attempt *attempt, struct outcome *outcome)
{
    const struct order *order = attempt->order;
    AUTO_BUFFER struct buffer env = {0};
    const struct tree_command command = {
        .words = &order->texts[LINK_WORDS],
        .env = &env,
        .input = &order->texts[LINK_INPUT],
        .cwd = buffer_text(&order->texts[LINK_CWD]),
        .umask = order->run.umask,
        .merge_output = order->run.merge_output,
        .timeout = order->run.timeout,
        .kill_grace = order->run.kill_grace,
        .max_output = order->run.max_output,
    };

    order_job_env(order, &env);
    run_part(attempt, PART_JOB, &command, outcome);
    for (enum stream stream = 0; stream < STREAM_COUNT; stream++)
        if (outcome->streams[stream].kept == 0 && outcome->streams[stream].dropped > 0)
            log_file_remove(log_of(order, stream));
    fault_point("worker-waited");
}

static void explain_hook(const struct attempt *attempt, const struct outcome *hook,
                         struct outcome *result)
{
    AUTO_BUFFER struct buffer text = {0};

    if (hook->ending == ENDING_NOT_RUN)
        buffer_printf(&text, "did not run: %s", hook->reason);
    else if (hook->ending == ENDING_TIMED_OUT)
        buffer_printf(&text, "timed out after %s",
                      duration_format(attempt->order->run.hook_timeout).text);
    else if (hook->signal)
        buffer_printf(&text, "was killed by %s", signal_format(hook->signal).text);
    else
        buffer_printf(&text, "failed with exit code %d", hook->exit_code);
    if (attempt->hook_output.length > 0)
        buffer_printf(&text, ": %s", attempt->hook_output.text);
    outcome_add_reason(result, "the %s hook %s", attempt->part == PART_BEFORE ? "before" : "after",
                       buffer_text(&text));
}

/* If the hook fails, says why in the reason of *result. */
static bool run_hook(struct attempt *attempt, enum part part, struct outcome *result)
{
    const struct order *order = attempt->order;
    AUTO_BUFFER struct buffer words = {0};
    AUTO_BUFFER struct buffer env = {0};
    const struct tree_command command = {
        .words = &words,
        .env = &env,
        .cwd = buffer_text(&order->texts[LINK_CWD]),
        .cwd_optional = true,
        .umask = HOOK_UMASK,
        .merge_output = true,
        .timeout = order->run.hook_timeout,
        .kill_grace = MIN(order->run.hook_timeout, HOOK_KILL_GRACE_MS),
        .max_output = UNBOUNDED,
    };
    enum link_text line = part == PART_BEFORE ? LINK_HOOK_BEFORE : LINK_HOOK_AFTER;
    struct outcome hook;

    buffer_append_word(&words, "/bin/sh");
    buffer_append_word(&words, "-c");
    buffer_append_word(&words, buffer_text(&order->texts[line]));
    order_hook_env(order, part == PART_AFTER ? result : NULL, &env);
    run_part(attempt, part, &command, &hook);
    if (hook.ending == ENDING_NATURAL && hook.exit_code == 0)
        return true;
    if (hook.ending != ENDING_CANCELLED && hook.ending != ENDING_INTERRUPTED)
        explain_hook(attempt, &hook, result);
    return false;
}

/* True if the job is to run; otherwise *result is final. */
static bool pass_before_hook(struct attempt *attempt, struct outcome *result)
{
    if (attempt->order->texts[LINK_HOOK_BEFORE].length == 0)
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

/* A job that fails as its worker is terminated has most likely had the same signal. */
static void note_termination(const struct attempt *attempt, struct outcome *result)
{
    const bool failed = result->ending <= ENDING_NOT_RUN && result->exit_code != 0;
    const bool by_term = result->signal == SIGTERM || result->exit_code == 128 + SIGTERM;

    if (!failed && result->ending != ENDING_INTERRUPTED)
        return;
    if (termination_comes(failed && by_term && !attempt->signalled ? TERMINATION_LAG_MS : 0)) {
        result->ending = ENDING_INTERRUPTED;
        outcome_add_reason(result, "a signal told its worker to end, as at a shutdown");
    }
}

static bool record_start(const struct order *order, struct record *record)
{
    *record = (struct record){.stage = RECORD_STARTED,
                              .job = order->job,
                              .attempt = order->attempt,
                              .worker = record->worker};
    errno = EIO;
    return !fault_point("worker-received") && record_write(WORKER_FD_RECORD, record);
}

/* If the write fails, the daemon still hears the result; without a daemon the attempt is lost. */
static void record_end(struct record *record, const struct outcome *result)
{
    record->stage = RECORD_ENDED;
    record->outcome = *result;
    if (!fault_point("worker-recording"))
        record_write(WORKER_FD_RECORD, record);
}

static bool record_nothing(const struct record *record)
{
    struct record empty = {.stage = RECORD_EMPTY, .worker = record->worker};

    return record_write(WORKER_FD_RECORD, &empty);
}

static void decline(const struct order *order, struct uplink *uplink, const struct outcome *why)
{
    uplink_send(uplink, link_header(LINK_DECLINED, 0, order->job, order->attempt), why);
    uplink_hang_up(uplink);
}

void attempt_run(const struct order *order, struct uplink *uplink, struct record *record)
{
    struct attempt attempt = {.order = order, .uplink = uplink, .record = record};
    struct outcome result;

    if (!record_start(order, record)) {
        const char *cause = strerror(errno);

        result = outcome_without_status(ENDING_NOT_RUN);
        outcome_add_reason(&result, "cannot write the worker's record: %s", cause);
        decline(order, uplink, &result);
        return;
    }
    fault_point("worker-started");
    if (pass_before_hook(&attempt, &result))
        run_job(&attempt, &result);
    if (!attempt.forked && record_nothing(record)) {
        decline(order, uplink, &result);
        return;
    }
    note_termination(&attempt, &result);
    record_end(record, &result);
    fault_point("worker-ended");
    if (order->texts[LINK_HOOK_AFTER].length > 0) {
        run_hook(&attempt, PART_AFTER, &result);
        record_end(record, &result);
    }
}
