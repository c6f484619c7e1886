#include "client/io/json.h"
#include "client/io/output.h"
#include "client/io/report.h"
#include "client/jobs/await.h"
#include "client/jobs/batch.h"
#include "client/jobs/ids.h"
#include "client/jobs/selector.h"
#include "client/jobs/stall.h"
#include "client/jobs/summary.h"
#include "client/view/job.h"
#include "common/clock.h"

enum {
    /* However short the timeout, the daemon gets so long to answer what needs no waiting. */
    ANSWER_MS = 1000,
};

static struct wait_options {
    uint64_t given;
    int64_t timeout, any, exit_code;
} options;

enum { WAIT_TIMEOUT };
#define AT(member) .offset = offsetof(struct wait_options, member)
static const struct field wait_fields[] = {
    [WAIT_TIMEOUT] = {"timeout", FIELD_DURATION, AT(timeout), .unbounded = true,
                      .help = "Give up after this long, with exit code 124; the jobs go on"},
    {"any", FIELD_BOOL, AT(any), .help = "Wait only for the first job to end"},
    {"exit_code", FIELD_BOOL, AT(exit_code),
     .help = "Exit as the job did, like run; for one job, or with --any"},
};

static int report_first(struct conn *conn, const json_t *summary, bool exit_as_job)
{
    if (!json_has(summary, "first"))
        report_die(EX_NOINPUT, "the job is no longer retained");
    json_auto_t *job =
        rpc_read(conn, "job.get", json_pack("{sI}", "id", json_get_int(summary, "first")));
    if (exit_as_job)
        return job_exit_as(job);
    if (json_text_is(job, "state", "succeeded")) {
        job_hint_reason(job);
        return 0;
    }
    job_report(job);
    return EXIT_UNSUCCESSFUL;
}

static void allow_answer(struct conn *conn, int64_t deadline)
{
    int64_t soonest = clock_monotonic_ms() + ANSWER_MS;
    conn->deadline = deadline > soonest ? deadline : soonest;
}

static int time_out(void)
{
    report_note("gave up waiting after %s", duration_format(options.timeout).text);
    return EXIT_TIMED_OUT;
}

static void check_own_job(struct conn *conn, const json_t *pages)
{
    const json_int_t id = stall_own_job(conn);
    if (id > 0 && ids_include(pages, id))
        report_hint("this runs within job %lld, and so waits for itself; name the others, or "
                    "submit it with --after",
                    id);
}

static int wait_run(struct invocation *invocation)
{
    struct conn *conn = invocation->conn;
    int64_t deadline = UNBOUNDED;
    if (field_given(&options, WAIT_TIMEOUT) && options.timeout != UNBOUNDED)
        deadline = clock_monotonic_ms() + options.timeout;

    json_auto_t *selector = selector_read(invocation, 0);
    json_auto_t *pages = NULL;
    rpc_connect(conn);
    allow_answer(conn, deadline);
    if (batch_pin(conn, selector) != CONN_READY ||
        selector_resolve(conn, selector, &pages) != CONN_READY)
        return time_out();
    json_int_t count = ids_count(pages);
    if (options.exit_code && (count == 0 || (count > 1 && !options.any)))
        report_die(EX_USAGE, "--exit-code needs one job, but %lld match", count);
    bool by_first = count > 0 && (options.any || options.exit_code);
    if (by_first)
        conn_keep(conn, ids_span(pages));
    if (count == 0 && json_has(selector, "ids") && json_object_size(selector) == 1)
        report_hint("no job has one of those ids, so there is nothing to wait for");
    stall_watch(conn, pages);
    if (!options.any)
        check_own_job(conn, pages);

    struct progress progress = progress_new(true);
    conn->deadline = deadline;
    json_auto_t *summary = await_jobs(conn, pages, options.any, &progress);
    if (!summary)
        return time_out();
    allow_answer(conn, deadline);
    if (!by_first)
        summary_add_batch(conn, selector, summary);
    if (invocation->json)
        output_json(summary);
    output_flush();
    if (by_first)
        return report_first(conn, summary, options.exit_code);
    return summary_report(conn, selector, pages, summary, &progress);
}

static bool has_exit_code_flag(void)
{
    return options.exit_code;
}

const struct command command_wait = {
    .name = "wait",
    .topic = TOPIC_EVERYDAY,
    ANY_OPERANDS("[SELECTOR]"),
    .summary = "Wait until the jobs that match now have ended",
    .details =
        SELECTOR_HELP "With none, it waits for every job. Exits 0 if all succeeded, else 1.\n",
    .examples = "poolctl wait 7 9-12\n"
                "poolctl wait --pool build --state unfinished --timeout 1h\n"
                "poolctl wait --exit-code \"$(poolctl submit make test)\"\n",
    .groups = {OPTION_GROUP("Options", wait_fields, &options), &selector_group},
    .exits_as_job = has_exit_code_flag,
    .run = wait_run,
};
