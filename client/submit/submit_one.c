#include "client/submit/submit_one.h"

#include <unistd.h>

#include "client/io/interrupt.h"
#include "client/io/json.h"
#include "client/io/output.h"
#include "client/io/report.h"
#include "client/rpc/rpc.h"
#include "client/submit/caller_runs.h"
#include "client/submit/submission.h"
#include "client/submit/submission_check.h"
#include "client/view/job.h"

/* Returns 0 or a negative errno. */
static int print_result(const json_t *result, bool json)
{
    AUTO_BUFFER struct buffer line = {0};
    if (json)
        output_append_json(&line, result);
    else
        buffer_printf(&line, "%lld", json_get_int(result, "id"));
    buffer_append(&line, "\n", 1);
    return output_write(STDOUT_FILENO, line.data, line.length);
}

/* For a job that its key found, or that has dependencies, and so may have ended already. */
static void check_state(struct conn *conn, json_int_t id, bool existing)
{
    AUTO_CALL struct call call = rpc_new("job.get", json_pack("{sI}", "id", id), RESEND_READ);
    rpc_finish(conn, &call);
    if (!call.result || !job_is_final(call.result) ||
        json_text_is(call.result, "state", "succeeded"))
        return;
    if (existing)
        report_hint("the key names job %lld, which ended as %s, so nothing was queued; `poolctl "
                    "retry %lld` runs it again",
                    id, json_get_text(call.result, "state"), id);
    else if (json_text_is(call.result, "state", "skipped"))
        job_hint_reason(call.result);
}

int submit_one(const struct invocation *invocation, const struct job_spec *spec,
               void (*taken)(void))
{
    struct conn *conn = invocation->conn;
    json_auto_t *result = submission_send(conn, spec);
    json_int_t id = json_get_int(result, "id");
    bool ours = json_text_is(result, "outcome", "caller-runs");
    if (taken)
        taken();
    if (ours)
        interrupt_catch();
    int failure = print_result(result, invocation->json);
    submission_check_parameters(spec);
    submission_check_stdin(spec);
    if (!invocation->json)
        submission_check_stdout("the job's id", "`run`");
    if (json_has(result, "existing") || spec->after.length)
        check_state(conn, id, json_has(result, "existing"));
    if (!json_has(result, "existing"))
        submission_check_program(spec);
    if (ours)
        json_decref(caller_runs_job(conn, spec, result, NULL));
    if (conn->signal)
        report_die(EXIT_SIGNAL_BASE + conn->signal, "stopped running job %lld on %s", id,
                   signal_format(conn->signal).text);
    if (failure)
        report_die(EX_IOERR, "job %lld was submitted, but its id cannot be written to stdout: %s",
                   id, strerror(-failure));
    return 0;
}
