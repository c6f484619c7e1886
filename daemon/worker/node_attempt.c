#include "daemon/worker/node_attempt.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/signalfd.h>
#include <sys/timerfd.h>

#include "common/clock.h"
#include "common/env.h"
#include "common/outcome_reason.h"
#include "common/text.h"
#include "common/units.h"
#include "daemon/worker/attempt.h"
#include "daemon/worker/spool_files.h"

/* The pause between two looks for orders is a share of the attempt's age, within these. */
#define AGE_SHARE 4
#define PAUSE_LEAST_MS 10
#define PAUSE_MOST_MS 500
#define ORDER_BYTES 64

struct node_attempt {
    struct stand_in stand_in; /* first, so that either pointer is the other */
    struct node *node;
    const char *folder;
    struct wire_header header;
    int64_t began_at, orders_read;
    bool stopped;  /* by an order */
    bool reported; /* its end */
};

static bool append_report(const char *folder, const char *lines)
{
    return spool_write(spool_path(folder, "report"), O_APPEND, lines, strlen(lines));
}

void node_report_start(const char *folder)
{
    const char *id = getenv("SLURM_JOB_ID"), *name = getenv("SLURMD_NODENAME");
    AUTO_FREE char *line =
        xasprintf("started %" PRId64 " %s %s\n", clock_wall_ms(), id ? id : "0", name ? name : "");

    append_report(folder, line);
}

bool node_report_done(const char *folder, bool last)
{
    return append_report(folder, last ? "last\ndone\n" : "done\n");
}

void node_show_life(struct node *node, const char *folder)
{
    if (clock_monotonic_ms() - node->beaten_at < node->beat)
        return;
    node->beaten_at = clock_monotonic_ms();
    spool_touch(spool_path(folder, "report"));
}

/* A job that is one of many cannot be expected to catch it. */
static void note_warning(const struct node *node, struct outcome *outcome)
{
    if (!node->warning || outcome->ending != ENDING_NATURAL ||
        (outcome->signal != node->warning && outcome->exit_code != 128 + node->warning))
        return;
    outcome_add_reason(outcome, "Slurm sent its allocation %s", signal_format(node->warning).text);
    if (node->is_reused)
        outcome->ending = ENDING_INTERRUPTED;
}

static void report_end(struct stand_in *stand_in, const struct outcome *result)
{
    struct node_attempt *attempt = (struct node_attempt *)stand_in;
    const bool outside = result->ending == ENDING_INTERRUPTED && !attempt->stopped;
    AUTO_BUFFER struct buffer lines = {0};
    struct outcome told = *result;

    note_warning(attempt->node, &told);
    for (enum stream stream = 0; stream < STREAM_COUNT; stream++)
        if (told.streams[stream].dropped)
            outcome_add_reason(&told, "some of its std%s could not be written to the spool",
                               spool_stream_file(stream));
    for (char *end = told.reason; (end = strchr(end, '\n'));)
        *end = ' ';
    buffer_printf(&lines, "ended %" PRId64 " %d %d %s\nreason %s\n", told.finished_at,
                  told.exit_code, told.signal,
                  outside                             ? SPOOL_OUTSIDE
                  : told.ending == ENDING_OVER_MEMORY ? SPOOL_OVER_MEMORY
                                                      : ending_names[told.ending],
                  outside ? "" : told.reason);
    if (told.measured)
        buffer_printf(&lines, "used %" PRId64 " %" PRId64 " %" PRId64 "\n", told.cpu_us,
                      told.max_rss_bytes, told.peak_memory);
    attempt->reported = append_report(attempt->folder, lines.data);
}

static int open_output(struct stand_in *stand_in, enum stream stream)
{
    const struct node_attempt *attempt = (const struct node_attempt *)stand_in;

    return open(spool_path(attempt->folder, spool_stream_file(stream)), O_WRONLY | O_CLOEXEC);
}

static void look_again(const struct node_attempt *attempt, bool at_once)
{
    const int64_t share = (clock_monotonic_ms() - attempt->began_at) / AGE_SHARE;
    const int64_t pause = MIN(MAX(share, PAUSE_LEAST_MS), MIN(PAUSE_MOST_MS, attempt->node->beat));

    timerfd_settime(attempt->node->timer, 0,
                    &(struct itimerspec){.it_value.tv_nsec = at_once ? 1 : pause * 1000000}, NULL);
}

/* If the file is gone, the daemon has given the attempt up. */
static bool read_order(struct node_attempt *attempt, struct request *request)
{
    AUTO_BUFFER struct buffer bytes = {0};

    if (!spool_read(spool_path(attempt->folder, "orders"), attempt->orders_read, ORDER_BYTES,
                    &bytes, NULL) &&
        spool_is_missing() && !attempt->stopped)
        buffer_printf(&bytes, "stop cancelled\n");
    char *rest = bytes.data, *value = strsep(&rest, "\n");
    if (!rest)
        return false;
    attempt->orders_read += rest - bytes.data;
    const bool stops = strcmp(strsep(&value, " "), "stop") == 0;
    if (!value)
        return true;
    attempt->stopped |= stops;
    request->header.type = stops ? MESSAGE_STOP : MESSAGE_SIGNAL;
    request->value = !stops ? (int32_t)strtol(value, NULL, 10)
                     : strcmp(value, ending_names[ENDING_INTERRUPTED]) == 0 ? ENDING_INTERRUPTED
                                                                            : ENDING_CANCELLED;
    return true;
}

static bool receive(struct stand_in *stand_in, struct request *request)
{
    struct node_attempt *attempt = (struct node_attempt *)stand_in;
    struct signalfd_siginfo signal;

    *request = (struct request){
        .header = {.job = attempt->header.job, .attempt = attempt->header.attempt}};
    if (read(attempt->node->signals, &signal, sizeof signal) == sizeof signal) {
        request->header.type = MESSAGE_SIGNAL;
        request->value = attempt->node->warning = (int32_t)signal.ssi_signo;
        return true;
    }
    node_show_life(attempt->node, attempt->folder);
    const bool any = read_order(attempt, request);
    look_again(attempt, any);
    return any;
}

/* Our variables are the allocation's, but for those of sbatch and of the shell. They lie over what
 * a job inherits, and those that say what Slurm has given also over what it sets. */
static void read_allocation(struct buffer *all, struct buffer *given)
{
    static const char *const ours[] = {"PATH=", "LC_ALL=", "PWD=", "OLDPWD=", "SHLVL=", "_="};

    for (char **variable = environ; *variable; variable++) {
        AUTO_FREE char *name = xasprintf("%.*s", (int)strcspn(*variable, "="), *variable);
        size_t own = 0;

        while (own < COUNT_OF(ours) && !text_starts_with(*variable, ours[own]))
            own++;
        if (own == COUNT_OF(ours))
            buffer_append_word(all, *variable);
        if (fnmatch("@(SLURM?(D)_*|*_VISIBLE_DEVICES|GPU_DEVICE_ORDINAL)", name, FNM_EXTMATCH) == 0)
            buffer_append_word(given, *variable);
    }
}

/* Leaves *env pointing into `room`. */
static void lay_over(struct buffer *env, const struct buffer *more, struct buffer *room)
{
    env_merge(room, (const struct buffer *const[]){env, more}, 2);
    *env = *room;
}

static bool run_request(struct node_attempt *attempt, struct request *run, struct record *record)
{
    AUTO_BUFFER struct buffer all = {0}, given = {0}, base = {0}, login = {0}, pool = {0};
    AUTO_BUFFER struct buffer input = {0};
    struct connection connection = {.socket = -1,
                                    .listener = attempt->node->either,
                                    .termination = attempt->node->termination,
                                    .stand_in = &attempt->stand_in};

    read_allocation(&all, &given);
    lay_over(&run->base_env, &all, &base);
    lay_over(&run->login_env, &all, &login);
    lay_over(&run->pool_env, &given, &pool);
    if (run->input_file.length)
        buffer_set_text(&input, spool_path(attempt->folder, "stdin"));
    run->input_file = input;
    run->command.max_output = UNBOUNDED; /* the daemon applies it */
    run->command.dies_with_parent = true;
    run->needs.any = MAX(run->needs.any, 1);
    attempt->header = run->header;
    look_again(attempt, true);
    return attempt_run(run, &connection, record);
}

/* If the spool fails, the end of the worker is all that can tell the daemon. */
bool node_attempt_run(struct node *node, const char *folder, struct outcome *outcome)
{
    struct node_attempt attempt = {
        {receive, open_output, report_end}, node, folder, .began_at = clock_monotonic_ms()};
    struct record record = {.outcome = outcome_without_status(ENDING_NOT_RUN)};
    AUTO_BUFFER struct buffer bytes = {0};
    struct request run;
    struct spool_name mine, holder;
    bool may_go_on = false;

    snprintf(mine.text, sizeof mine.text, "%d.%" PRId64 ".%" PRId64, getpid(), clock_wall_ms(),
             clock_boot_ms());
    if (!spool_claim(folder, mine.text, &holder))
        return spool_is_missing();
    if (strcmp(holder.text, mine.text) != 0)
        return true;
    node_report_start(folder);
    if (spool_read(spool_path(folder, "job"), 0, REQUEST_BYTES_MAX, &bytes, NULL) &&
        wire_decode(&request_format, &bytes, &run))
        may_go_on = run_request(&attempt, &run, &record);
    else
        outcome_add_reason(&record.outcome, "the node cannot read it from the spool");
    if (record.stage != RECORD_ENDED)
        report_end(&attempt.stand_in, &record.outcome);
    *outcome = record.outcome;
    may_go_on &= attempt.reported && !node->warning;
    return node_report_done(folder, !may_go_on) && may_go_on;
}
