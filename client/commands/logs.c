#include <signal.h>

#include "client/gather.h"
#include "client/ids.h"
#include "client/report.h"
#include "client/selector.h"
#include "client/stall.h"

struct logs_options {
    uint64_t given;
    int64_t tail, follow, attempt, tag;
};

enum { LOGS_TAIL };
#define AT(member) .offset = offsetof(struct logs_options, member)
static const struct field logs_fields[] = {
    [LOGS_TAIL] = {"tail", FIELD_INT, AT(tail), .help = "Only the last N lines of each stream"},
    {"follow", FIELD_BOOL, AT(follow), .flag = 'f', .help = "Go on until the job has ended"},
    {"attempt", FIELD_INT, AT(attempt), .min = 1, .help = "This attempt, not the latest"},
    {"tag", FIELD_BOOL, AT(tag), .help = "Lead each line with the job's name, or else its id"},
};
static const struct option_group logs_group = {
    .title = "Options",
    OPTION_FIELDS(logs_fields, struct logs_options),
};

/* False if some of the output is missing. */
static bool print_logs(struct link *link, const struct logs_options *options, const json_t *pages)
{
    const struct gather_options wanted = {
        .follow =
            {
                .attempt = options->attempt,
                .tail = field_given(options, LOGS_TAIL) ? options->tail : UNBOUNDED,
                .wait = options->follow,
                .later_attempts = options->follow && !options->attempt,
            },
        .tag = options->tag,
        .live = options->follow && options->tag && selector_count(pages) > 1,
    };
    size_t count = wanted.live ? GATHER_LIVE_CALLS : GATHER_CALLS;
    AUTO_FREE struct call *calls = xcalloc(count, sizeof *calls);
    struct gather *gather = gather_new(&wanted, pages, calls);
    link->watch_stdout = options->follow;
    while (gather_advance(gather)) {
        link->deadline = gather_deadline(gather);
        enum link_event event = rpc_advance(link, calls, count);
        if (event == LINK_NO_READER)
            raise(SIGPIPE); /* as our next write would */
        if (event != LINK_READY && event != LINK_DEADLINE)
            rpc_die_of(link, event);
    }
    return gather_finish(gather);
}

static int logs_run(struct invocation *invocation)
{
    if (invocation->json)
        report_die(EX_USAGE, "logs has no --json: its stdout is the job's");
    const struct logs_options *options = invocation_record(invocation, &logs_group);
    struct link *link = invocation->link;
    json_auto_t *selector = selector_require(invocation, 0);
    json_auto_t *pages = selector_pages(link, selector);
    stall_watch(link, options->follow ? pages : NULL);
    link_keep(link, ids_span(pages));
    return print_logs(link, options, pages) ? 0 : EXIT_UNSUCCESSFUL;
}

const struct command command_logs = {
    .name = "logs",
    .operands = "SELECTOR",
    .max_operands = ANY_NUMBER,
    .summary = "Print jobs' stdout and stderr",
    .details = SELECTOR_HELP
    "Jobs come in the order of their ids, or with -f and --tag line by line as they\n"
    "write. Exits 1 if output was cut, or is gone.\n",
    .examples = "poolctl logs -f 7\n"
                "poolctl logs --tail 20 --attempt 1 7\n"
                "poolctl logs --tag --state failed\n"
                "poolctl logs -f --tag --batch zip\n",
    .groups = {&logs_group, &selector_group},
    .run = logs_run,
};
