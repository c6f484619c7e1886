#include "client/jobs/change.h"

#include "client/io/json.h"
#include "client/io/output.h"
#include "client/io/report.h"
#include "client/jobs/selector.h"

const struct change change_cancel = {"job.cancel", RESEND_CHANGE, "cancelled", "unfinished job"};
/* Sent twice, it would run again what had ended again in between. */
const struct change change_retry = {"job.retry", RESEND_NEVER, "retried", "finished job"};
const struct change change_hold = {"job.hold", RESEND_CHANGE, "held", "unstarted job"};
const struct change change_release = {"job.release", RESEND_CHANGE, "released", "held job"};
/* Sent twice, it would start what had been queued again in between. */
const struct change change_start = {"job.start", RESEND_NEVER, "started", "unstarted job"};
const struct change change_pause = {"job.pause", RESEND_CHANGE, "paused", "running job"};
const struct change change_resume = {"job.resume", RESEND_CHANGE, "resumed", "paused job"};
const struct change change_prune = {"job.prune", RESEND_CHANGE, "pruned", "finished job"};
const struct change change_set = {"job.set", RESEND_CHANGE, "changed", "unstarted job"};

/* What state it is in, and what would help. */
static void explain_job(struct conn *conn, json_int_t id)
{
    AUTO_CALL struct call call = rpc_new("job.why", json_pack("{sI}", "id", id), RESEND_READ);
    if (rpc_advance(conn, &call, 1) != CONN_READY || !call.result)
        return;
    const char *advice = json_get_text(call.result, "advice");
    if (json_text_is(call.result, "cause", "ended"))
        report_note("job %lld has ended%s%s", id, *advice ? "; " : "", advice);
    else
        report_note("job %lld is %s%s%s", id,
                    json_text_is(call.result, "cause", "job-paused")
                        ? "paused"
                        : json_get_text(call.result, "state"),
                    *advice ? "; " : "", advice);
}

int change_apply(const struct invocation *invocation, const struct change *change, json_t *params)
{
    /* A filter may match nothing, but an id that cannot be changed is a failure. */
    bool named =
        json_has(params, "ids") && !json_has(params, "state") && !json_has(params, "older_than");
    json_auto_t *asked = json_incref(params);
    const json_t *ids = json_object_get(params, "ids");
    const json_int_t only =
        json_array_size(ids) == 1 ? json_integer_value(json_array_get(ids, 0)) : 0;
    bool chosen = json_has(params, "state") || only;
    json_auto_t *result = rpc_call(invocation->conn, change->method, params, change->resend);
    json_int_t count = json_get_int(result, "count"), refused = json_get_int(result, "refused");
    if (invocation->json)
        output_json(result);
    else if (count > 0)
        report_note("%s %lld job%s", change->done, count, report_plural(count));
    if (json_get_int(result, "succeeded") > 0 && !chosen)
        report_hint("%lld of them had succeeded; --state unsuccessful leaves such jobs out",
                    json_get_int(result, "succeeded"));
    if (refused > 0)
        report_note("%lld job%s not %s: %s", refused, refused == 1 ? " was" : "s were",
                    change->done, json_get_text(result, "reason"));
    else if (count == 0)
        report_note("no %s matches", change->eligible);
    if (count + refused == 0 && only && named)
        explain_job(invocation->conn, only);
    else if (count + refused == 0)
        selector_hint_of_match(asked);
    if (json_get_bool(result, "ceiling"))
        return EX_NOPERM;
    return count == 0 && (refused > 0 || named) ? EXIT_UNSUCCESSFUL : 0;
}

void change_put_fields(json_t *params, const struct job_changes *changes)
{
    json_auto_t *set = json_object(), *unset = json_array();
    fields_write_given(&job_fields, &changes->set, set);
    for (size_t field = 0; field < JOB_FIELD_COUNT; field++)
        if (field_given(changes->unset, field))
            json_array_append_new(unset, json_string(job_fields.fields[field].name));
    json_object_set(params, "set", set);
    if (json_array_size(unset) > 0)
        json_object_set(params, "unset", unset);
}
