#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

#include "client/attach/attach.h"
#include "client/io/interrupt.h"
#include "client/io/json.h"
#include "client/io/report.h"
#include "client/jobs/stall.h"
#include "client/logs/log_reader.h"
#include "client/rpc/rpc.h"
#include "client/submit/caller_runs.h"
#include "client/submit/submission.h"
#include "client/submit/submission_check.h"
#include "client/view/job.h"

/* Returns once the job has ended. Its remaining output is shown if there is still a reader. A
 * second signal stops the wait. */
static void cancel_job(struct conn *conn, struct log_reader *reader)
{
    conn->watch_stdout = false;
    if (interrupt_is_pending())
        conn->signal = interrupt_take();
    json_decref(rpc_read(conn, "job.cancel", json_pack("{s[I]}", "ids", reader->id)));
    enum conn_event event = reader->writer.failure ? CONN_NO_READER : log_reader_run(conn, reader);
    if (event == CONN_NO_READER) {
        json_decref(reader->job);
        reader->job = rpc_read(conn, "job.wait", json_pack("{sI}", "id", reader->id));
    } else if (event != CONN_READY) {
        rpc_die_of(conn, event);
    }
}

static void follow_to_end(struct conn *conn, struct log_reader *reader)
{
    conn->watch_stdout = true;
    enum conn_event event = conn->signal ? CONN_SIGNALLED : log_reader_run(conn, reader);
    reader->writer.pipe_closed |= event == CONN_NO_READER;
    if (event != CONN_READY)
        cancel_job(conn, reader);
}

/* With a stdin of its own, the job has had ours, and keys come from the terminal itself. */
static void attach_to_end(struct conn *conn, const struct job_spec *spec, struct log_reader *reader)
{
    const bool has_input = field_given(spec, JOB_STDIN) || field_given(spec, JOB_UPLOAD);
    AUTO_CLOSE int own = has_input ? open("/dev/tty", O_RDONLY | O_CLOEXEC) : -1;
    struct attachment attachment = {has_input ? own : STDIN_FILENO, .is_whole = true};
    conn->watch_stdout = !isatty(STDOUT_FILENO);
    const enum conn_event event =
        conn->signal ? CONN_SIGNALLED : attach_run(conn, reader, &attachment);
    if (attachment.detached)
        report_die(EXIT_NO_STATUS, "job %lld goes on; `poolctl attach %lld` joins it again",
                   reader->id, reader->id);
    reader->writer.pipe_closed |= event == CONN_NO_READER;
    if (event != CONN_READY)
        cancel_job(conn, reader);
}

static void run_here(struct conn *conn, const struct job_spec *spec, const json_t *accepted,
                     struct log_reader *reader)
{
    reader->job = caller_runs_job(conn, spec, accepted, &reader->writer);
    reader->cut = log_report_cut(reader->id, json_object_get(reader->job, "output"), reader->start);
    /* Its retries run on the pool's workers. */
    reader->attempt++;
    if (!job_is_final(reader->job) || json_get_int(reader->job, "attempt") >= reader->attempt)
        follow_to_end(conn, reader);
}

static int report_result(const struct conn *conn, const struct log_reader *reader)
{
    const char *state = json_get_text(reader->job, "state");
    int failure = reader->writer.failure;
    if (conn->signal)
        report_die(EXIT_NO_STATUS, "got %s; job %lld %s", signal_format(conn->signal).text,
                   reader->id, state);
    if (failure)
        report_die(EXIT_NO_STATUS, "cannot write the output (%s); job %lld %s", strerror(failure),
                   reader->id, state);
    /* A closed stdout, as after `| head`, is an error only if the job was cancelled for it. */
    if (reader->writer.pipe_closed && strcmp(state, "cancelled") == 0)
        report_die(EXIT_NO_STATUS, "stdout was closed; job %lld cancelled", reader->id);
    int code = job_exit_as(reader->job);
    return reader->cut ? EXIT_NO_STATUS : code;
}

static int run_run(struct invocation *invocation)
{
    if (invocation->json)
        report_die(EX_USAGE, "run has no --json: its stdout is the job's");
    struct conn *conn = invocation->conn;
    const struct job_spec *spec = submission_read(invocation);
    interrupt_catch();
    /* A job with a terminal of its own outlives ours. */
    if (spec->tty && signal(SIGHUP, SIG_DFL) == SIG_IGN)
        signal(SIGHUP, SIG_IGN);
    json_auto_t *accepted = submission_send(conn, spec);
    conn->store = json_incref(json_object_get(accepted, "store"));
    struct log_reader reader = {
        .id = json_get_int(accepted, "id"),
        .attempt = 1,
        .tail = UNBOUNDED,
        .wait = true,
        .later_attempts = true,
    };
    conn_keep(conn, json_pack("{sI sI}", "first", reader.id, "last", reader.id));
    json_auto_t *pages = json_pack("[[[II]]]", reader.id, reader.id);
    stall_watch(conn, json_has(accepted, "run") ? NULL : pages);
    submission_check_parameters(spec);
    if (!spec->tty)
        submission_check_stdin(spec);
    if (json_has(accepted, "existing"))
        report_hint("the key names job %lld, so this is its output, and nothing was queued",
                    reader.id);
    if (json_text_is(accepted, "outcome", "caller-runs"))
        run_here(conn, spec, accepted, &reader);
    else if (spec->tty && !json_has(accepted, "existing"))
        attach_to_end(conn, spec, &reader);
    else
        follow_to_end(conn, &reader);
    int code = report_result(conn, &reader);
    json_decref(reader.job);
    return code;
}

static bool always(void)
{
    return true;
}

const struct command command_run = {
    .name = "run",
    .topic = TOPIC_EVERYDAY,
    ANY_OPERANDS(SUBMISSION_OPERANDS),
    .summary = "Submit a job, stream its output and exit as it did",
    .details = SUBMISSION_HELP
    "INT, TERM, HUP or a closed stdout cancels the job. The exit code is the job's,\n"
    "128 + its signal, 124 if it timed out, or 125 for anything else.\n"
    "With --tty it attaches, and Ctrl-] or a hangup leaves the job running.\n",
    .examples = "poolctl run -p gpu ./train.py --epochs 3\n"
                "poolctl run --tty ssh backup.example.org\n"
                "poolctl run --timeout 30s -c 'curl -s example.org | wc -c'\n",
    .groups = {&submission_job_group, &submission_env_group},
    .takes_command = true,
    .uploads_stdin = true,
    .exits_as_job = always,
    .run = run_run,
};
