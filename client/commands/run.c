#include "client/caller.h"
#include "client/follow.h"
#include "client/interrupt.h"
#include "client/job.h"
#include "client/link/rpc.h"
#include "client/member.h"
#include "client/report.h"
#include "client/stall.h"
#include "client/submission.h"
#include "client/submission_check.h"

/* Returns once the job has ended. Its last words are shown if there is still a reader, and a
 * second signal gives up. */
static void cancel_job(struct link *link, struct follow *follow)
{
    link->watch_stdout = false;
    if (interrupt_is_pending())
        link->signal = interrupt_take();
    json_decref(rpc_call(link, "job.cancel", json_pack("{s[I]}", "ids", follow->id), RESEND_READ));
    enum link_event event = follow->sink.failure ? LINK_NO_READER : follow_job(link, follow);
    if (event == LINK_NO_READER) {
        json_decref(follow->job);
        follow->job = rpc_call(link, "job.wait", json_pack("{sI}", "id", follow->id), RESEND_READ);
    } else if (event != LINK_READY) {
        rpc_die_of(link, event);
    }
}

static void follow_to_end(struct link *link, struct follow *follow)
{
    link->watch_stdout = true;
    enum link_event event = link->signal ? LINK_SIGNALLED : follow_job(link, follow);
    follow->sink.abandoned |= event == LINK_NO_READER;
    if (event != LINK_READY)
        cancel_job(link, follow);
}

static void run_here(struct link *link, const struct job_spec *spec, const json_t *accepted,
                     struct follow *follow)
{
    follow->job = caller_run(link, spec, accepted, &follow->sink);
    follow->cut =
        follow_report_cut(follow->id, json_object_get(follow->job, "output"), follow->start);
    /* Its retries run on the pool's workers. */
    follow->attempt++;
    if (!job_is_final(follow->job) || member_int(follow->job, "attempt") >= follow->attempt)
        follow_to_end(link, follow);
}

static int conclude(const struct link *link, const struct follow *follow)
{
    const char *state = member_text(follow->job, "state");
    int failure = follow->sink.failure;
    if (link->signal)
        report_die(EXIT_NO_STATUS, "got %s; job %lld %s", signal_format(link->signal).text,
                   follow->id, state);
    if (failure)
        report_die(EXIT_NO_STATUS, "cannot write the output (%s); job %lld %s", strerror(failure),
                   follow->id, state);
    /* A reader that had all the output of a job that ended by itself, as in `| head`, is no error.
     */
    if (follow->sink.abandoned && strcmp(state, "cancelled") == 0)
        report_die(EXIT_NO_STATUS, "stdout was closed; job %lld cancelled", follow->id);
    int code = job_exit_as(follow->job);
    return follow->cut ? EXIT_NO_STATUS : code;
}

static int run_run(struct invocation *invocation)
{
    if (invocation->json)
        report_die(EX_USAGE, "run has no --json: its stdout is the job's");
    struct link *link = invocation->link;
    const struct job_spec *spec = submission_read(invocation);
    interrupt_catch();
    link->holds_ids = true;
    json_auto_t *accepted = submission_send(link, spec);
    struct follow follow = {
        .id = member_int(accepted, "id"),
        .attempt = 1,
        .tail = UNBOUNDED,
        .wait = true,
        .later_attempts = true,
    };
    link_keep(link, json_pack("{sI sI}", "first", follow.id, "last", follow.id));
    json_auto_t *pages = json_pack("[[[II]]]", follow.id, follow.id);
    stall_watch(link, member_has(accepted, "run") ? NULL : pages);
    submission_check_parameters(spec);
    submission_check_stdin(spec);
    if (member_has(accepted, "existing"))
        report_hint("the key names job %lld, so this is its output, and nothing was queued",
                    follow.id);
    if (member_is(accepted, "outcome", "caller-runs"))
        run_here(link, spec, accepted, &follow);
    else
        follow_to_end(link, &follow);
    int code = conclude(link, &follow);
    json_decref(follow.job);
    return code;
}

static bool always(const struct invocation *invocation)
{
    (void)invocation;
    return true;
}

const struct command command_run = {
    .name = "run",
    .operands = SUBMISSION_OPERANDS,
    .max_operands = ANY_NUMBER,
    .summary = "Submit a job, stream its output and exit as it did",
    .details = SUBMISSION_HELP
    "INT, TERM, HUP or a closed stdout cancels the job. The exit code is the job's,\n"
    "128 + its signal, 124 if it timed out, or 125 for anything else.\n",
    .examples = "poolctl run -p gpu ./train.py --epochs 3\n"
                "poolctl run --timeout 30s -c 'curl -s example.org | wc -c'\n",
    .groups = {&submission_job_group, &submission_env_group},
    .takes_command = true,
    .exits_as_job = always,
    .run = run_run,
};
