#include <signal.h>

#include "client/io/output.h"
#include "client/io/report.h"
#include "client/jobs/ids.h"
#include "client/jobs/selector.h"
#include "client/jobs/stall.h"
#include "client/logs/log_mux.h"

static struct logs_options {
    uint64_t given;
    int64_t tail, follow, attempt, tag;
} options;

enum { LOGS_TAIL };
#define AT(member) .offset = offsetof(struct logs_options, member)
static const struct field logs_fields[] = {
    [LOGS_TAIL] = {"tail", FIELD_INT, AT(tail), .help = "Only the last N lines of each stream"},
    {"follow", FIELD_BOOL, AT(follow), .flag = 'f', .help = "Go on until the job has ended"},
    {"attempt", FIELD_INT, AT(attempt), .min = 1, .help = "This attempt, not the latest"},
    {"tag", FIELD_BOOL, AT(tag), .help = "Lead each line with the job's name, or else its id"},
};

/* False if some of the output is missing. */
static bool print_logs(struct conn *conn, const json_t *pages)
{
    const struct log_mux_options wanted = {
        .reader =
            {
                .attempt = options.attempt,
                .tail = field_given(&options, LOGS_TAIL) ? options.tail : UNBOUNDED,
                .wait = options.follow,
                .later_attempts = options.follow && !options.attempt,
                .writer.guards_terminal = output_is_terminal(),
            },
        .tag = options.tag,
        .headed = !options.tag && ids_count(pages) > 1 && output_is_terminal(),
        .live = options.follow && options.tag && ids_count(pages) > 1,
    };
    size_t count = wanted.live ? LOG_MUX_LIVE_CALLS : LOG_MUX_CALLS;
    AUTO_FREE struct call *calls = xcalloc(count, sizeof *calls);
    struct log_mux *mux = log_mux_new(&wanted, pages, calls);
    conn->watch_stdout = options.follow;
    while (log_mux_advance(mux)) {
        conn->deadline = log_mux_deadline(mux);
        enum conn_event event = rpc_advance(conn, calls, count);
        if (event == CONN_NO_READER)
            raise(SIGPIPE); /* as our next write would */
        if (event != CONN_READY && event != CONN_DEADLINE)
            rpc_die_of(conn, event);
    }
    return log_mux_finish(mux);
}

static int logs_run(struct invocation *invocation)
{
    if (invocation->json)
        report_die(EX_USAGE, "logs has no --json: its stdout is the job's");
    struct conn *conn = invocation->conn;
    json_auto_t *selector = selector_require(invocation, 0);
    json_auto_t *pages = selector_pages(conn, selector);
    stall_watch(conn, options.follow ? pages : NULL);
    conn_keep(conn, ids_span(pages));
    return print_logs(conn, pages) ? 0 : EXIT_UNSUCCESSFUL;
}

const struct command command_logs = {
    .name = "logs",
    .topic = TOPIC_EVERYDAY,
    ANY_OPERANDS("SELECTOR"),
    .summary = "Print jobs' stdout and stderr",
    .details = SELECTOR_HELP
    "Jobs come in the order of their ids, or with -f and --tag line by line as they\n"
    "write. On a terminal, a line names each of several jobs.\n"
    "Exits 1 if output was cut, or is gone.\n",
    .examples = "poolctl logs -f 7\n"
                "poolctl logs --tail 20 --attempt 1 7\n"
                "poolctl logs --tag --state failed\n"
                "poolctl logs -f --tag --batch zip\n",
    .groups = {OPTION_GROUP("Options", logs_fields, &options), &selector_group},
    .run = logs_run,
};
