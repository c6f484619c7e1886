#include <stdlib.h>

#include "client/job.h"
#include "client/member.h"
#include "client/output.h"
#include "client/report.h"
#include "client/selector.h"
#include "common/clock.h"

enum {
    NAMED_FAILURES = 10,
    /* However short the timeout, the daemon gets so long to answer what needs no waiting. */
    ANSWER_MS = 1000,
};

struct wait_options {
    uint64_t given;
    int64_t timeout, any, exit_code;
};

enum { WAIT_TIMEOUT };
#define AT(member) .offset = offsetof(struct wait_options, member)
static const struct field wait_fields[] = {
    [WAIT_TIMEOUT] = {"timeout", FIELD_DURATION, AT(timeout), .unbounded = true,
                      .help = "Give up after this long, with exit code 124; the jobs go on"},
    {"any", FIELD_BOOL, AT(any), .help = "Wait only for the first job to end"},
    {"exit_code", FIELD_BOOL, AT(exit_code),
     .help = "Exit as the job did, like run; for one job, or with --any"},
};
static const struct field_table wait_table = FIELD_TABLE(wait_fields);
static const struct option_group wait_group = {
    .title = "Options",
    .table = &wait_table,
    .record_size = sizeof(struct wait_options),
};

static void add_count(json_t *object, const char *name, json_int_t count)
{
    member_set_int(object, name, member_int(object, name) + count);
}

static void add_page(json_t *summary, const json_t *result)
{
    add_count(summary, "total", member_int(result, "total"));
    const char *state;
    const json_t *count;
    json_object_foreach (json_object_get(result, "states"), state, count)
        add_count(json_object_get(summary, "states"), state, json_integer_value(count));
    if (!member_has(summary, "first"))
        json_object_set(summary, "first", json_object_get(result, "first"));
}

/* Moves the answers into the summary, and returns how many there were. */
static size_t collect(struct call *calls, size_t count, json_t *summary)
{
    size_t answers = 0;
    for (struct call *call = calls; call < calls + count; call++) {
        if (call->answered) {
            add_page(summary, rpc_result(call));
            rpc_free(call);
            answers++;
        }
    }
    return answers;
}

/* False if the link's deadline came first. */
static bool await_pages(struct link *link, const json_t *pages, bool any, json_t *summary)
{
    size_t count = json_array_size(pages);
    if (count == 0)
        return true;
    AUTO_FREE struct call *calls = xcalloc(count, sizeof *calls);
    for (size_t i = 0; i < count; i++)
        calls[i] =
            rpc_new("job.await", json_pack("{sO sb}", "ids", json_array_get(pages, i), "any", any),
                    RESEND_READ);
    size_t needed = any ? 1 : count, answers = 0;
    for (bool in_time = true; in_time && answers < needed;) {
        in_time = rpc_advance(link, calls, count) == LINK_READY;
        if (!in_time)
            rpc_settle(link, calls, count);
        answers += collect(calls, count, summary);
    }
    for (size_t i = 0; i < count; i++)
        rpc_free(&calls[i]);
    return answers >= needed;
}

static void name_failures(struct link *link, const json_t *pages, json_int_t failures)
{
    json_int_t named = 0;
    for (size_t i = 0; i < json_array_size(pages) && named < NAMED_FAILURES; i++) {
        json_t *params = json_pack("{sO s[s] sI}", "ids", json_array_get(pages, i), "state",
                                   "unsuccessful", "limit", NAMED_FAILURES - named);
        AUTO_CALL struct call call = rpc_new("job.list", params, RESEND_READ);
        if (rpc_advance(link, &call, 1) != LINK_READY)
            break;
        size_t j;
        const json_t *job;
        json_array_foreach (json_object_get(call.result, "jobs"), j, job) {
            job_report(job);
            named++;
        }
    }
    if (failures > named)
        report_note("%lld %sdid not succeed; see 'poolctl ls --state unsuccessful'",
                    failures - named, named ? "more " : "");
}

static int judge_all(struct link *link, const json_t *pages, const json_t *summary)
{
    json_int_t failures =
        member_int(summary, "total") - member_int(json_object_get(summary, "states"), "succeeded");
    if (failures == 0)
        return 0;
    name_failures(link, pages, failures);
    return EXIT_UNSUCCESSFUL;
}

static int judge_first(struct link *link, const json_t *summary, bool exit_as_job)
{
    if (!member_has(summary, "first"))
        report_die(EX_NOINPUT, "the job is no longer retained");
    json_auto_t *job = rpc_call(link, "job.get",
                                json_pack("{sI}", "id", member_int(summary, "first")), RESEND_READ);
    if (exit_as_job)
        return job_exit_as(job);
    if (member_is(job, "state", "succeeded"))
        return 0;
    job_report(job);
    return EXIT_UNSUCCESSFUL;
}

static void allow_answer(struct link *link, int64_t deadline)
{
    int64_t soonest = clock_monotonic_ms() + ANSWER_MS;
    link->deadline = deadline > soonest ? deadline : soonest;
}

static int time_out(const struct wait_options *options)
{
    report_note("gave up waiting after %s", duration_format(options->timeout).text);
    return EXIT_TIMED_OUT;
}

static int wait_run(struct invocation *invocation)
{
    const struct wait_options *options = invocation_record(invocation, &wait_group);
    struct link *link = invocation->link;
    int64_t deadline = UNBOUNDED;
    if (field_given(options, WAIT_TIMEOUT) && options->timeout != UNBOUNDED)
        deadline = clock_monotonic_ms() + options->timeout;

    json_auto_t *selector = selector_read(invocation, 0);
    json_auto_t *pages = NULL;
    rpc_connect(link);
    allow_answer(link, deadline);
    if (selector_resolve(link, selector, &pages) != LINK_READY)
        return time_out(options);
    json_int_t count = selector_count(pages);
    if (options->exit_code && (count == 0 || (count > 1 && !options->any)))
        report_die(EX_USAGE, "--exit-code needs one job, but %lld match", count);

    json_auto_t *summary = json_pack("{si s{} sn}", "total", 0, "states", "first");
    link->deadline = deadline;
    if (!await_pages(link, pages, options->any, summary))
        return time_out(options);
    if (invocation->json)
        output_json(summary);
    output_flush();
    allow_answer(link, deadline);
    if (count > 0 && (options->any || options->exit_code))
        return judge_first(link, summary, options->exit_code);
    return judge_all(link, pages, summary);
}

static bool has_exit_code_flag(const struct invocation *invocation)
{
    const struct wait_options *options = invocation_record(invocation, &wait_group);
    return options->exit_code;
}

const struct command command_wait = {
    .name = "wait",
    .operands = "[SELECTOR]",
    .max_operands = ANY_NUMBER,
    .summary = "Wait until the jobs that match now have ended",
    .details =
        SELECTOR_HELP "With none, it waits for every job. Exits 0 if all succeeded, else 1.\n",
    .examples = "poolctl wait 7 9-12\n"
                "poolctl wait --pool build --state unfinished --timeout 1h\n"
                "poolctl wait --exit-code \"$(poolctl submit make test)\"\n",
    .groups = {&wait_group, &selector_group},
    .exits_as_job = has_exit_code_flag,
    .run = wait_run,
};
