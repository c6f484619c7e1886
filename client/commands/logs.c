#include <signal.h>

#include "client/follow.h"
#include "client/member.h"
#include "client/report.h"
#include "client/selector.h"
#include "common/text.h"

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
static const struct field_table logs_table = FIELD_TABLE(logs_fields);
static const struct option_group logs_group = {
    .title = "Options",
    .table = &logs_table,
    .record_size = sizeof(struct logs_options),
};

static void make_tag(struct buffer *tag, struct link *link, json_int_t id)
{
    json_auto_t *job = rpc_call(link, "job.get", json_pack("{sI}", "id", id), RESEND_READ);
    const char *name = member_text(job, "name");
    if (*name)
        text_escape(tag, name, strlen(name));
    else
        buffer_printf(tag, "%lld", id);
}

/* False if some of the output is missing. */
static bool print_log(struct link *link, const struct logs_options *options, json_int_t id)
{
    AUTO_BUFFER struct buffer tag = {0};
    if (options->tag)
        make_tag(&tag, link, id);
    struct follow follow = {
        .id = id,
        .attempt = options->attempt,
        .tail = field_given(options, LOGS_TAIL) ? options->tail : UNBOUNDED,
        .wait = options->follow,
        .later_attempts = options->follow && !options->attempt,
        .sink = {.tag = tag.data},
    };
    enum link_event event = follow_job(link, &follow);
    json_decref(follow.job);
    if (follow.sink.failure)
        report_die(EX_IOERR, "cannot write the output: %s", strerror(follow.sink.failure));
    if (event == LINK_NO_READER)
        raise(SIGPIPE); /* as our next write would */
    if (event != LINK_READY)
        rpc_die_of(link, event);
    return !follow.cut;
}

static int logs_run(struct invocation *invocation)
{
    if (invocation->json)
        report_die(EX_USAGE, "logs has no --json: its stdout is the job's");
    const struct logs_options *options = invocation_record(invocation, &logs_group);
    struct link *link = invocation->link;
    json_auto_t *selector = selector_require(invocation, 0);
    json_auto_t *pages = NULL;
    enum link_event event = selector_resolve(link, selector, &pages);
    if (event != LINK_READY)
        rpc_die_of(link, event);

    link->watch_stdout = options->follow;
    bool whole = true;
    size_t i, j;
    const json_t *page, *range;
    json_array_foreach (pages, i, page) {
        json_array_foreach (page, j, range) {
            json_int_t last = json_integer_value(json_array_get(range, 1));
            for (json_int_t id = json_integer_value(json_array_get(range, 0)); id <= last; id++)
                whole &= print_log(link, options, id);
        }
    }
    return whole ? 0 : EXIT_UNSUCCESSFUL;
}

const struct command command_logs = {
    .name = "logs",
    .operands = "SELECTOR",
    .max_operands = ANY_NUMBER,
    .summary = "Print jobs' stdout and stderr",
    .details = SELECTOR_HELP "Jobs come in the order of their ids. Exits 1 if output was cut.\n",
    .examples = "poolctl logs -f 7\n"
                "poolctl logs --tail 20 --attempt 1 7\n"
                "poolctl logs --tag --state failed\n",
    .groups = {&logs_group, &selector_group},
    .run = logs_run,
};
