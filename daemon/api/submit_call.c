#include "daemon/api/submit_call.h"

#include "common/json.h"

#define AT(member) .offset = offsetof(struct submit_options, member)

static const struct field fields[] = {
    {"caller_can_run", FIELD_BOOL, AT(caller_can_run)},
    {"block", FIELD_BOOL, AT(block)},
};

const struct field_table submit_option_fields = FIELD_TABLE(fields);

/* Leaves `text` empty if the submitter is now in line. */
static bool attempt(struct submit_call *submit, struct buffer *text, struct error *error)
{
    if (receipt_recall(submit->call, &submit->receipt, text))
        return true;
    struct taking taking = {0};
    if (!submit->take(submit, &taking, error))
        return false;
    if (taking.result)
        json_append(text, taking.result);
    json_decref(taking.result);
    /* A request without a job leaves nothing stored, since anyone who can connect may send it. */
    if (taking.has_job)
        receipt_keep(submit->call, &submit->receipt, text);
    return true;
}

static void retry(struct blocker *blocker)
{
    struct submit_call *submit = CONTAINER_OF(blocker, struct submit_call, blocker);
    AUTO_BUFFER struct buffer result = {0};
    struct error error;
    if (connection_has_hung_up(submit->call->connection))
        call_withdraw(submit->call);
    else if (!attempt(submit, &result, &error))
        call_fail(submit->call, &error);
    else if (result.length)
        call_reply_text(submit->call, &result);
}

bool submit_call_run(struct submit_call *submit, size_t bytes, struct error *error)
{
    AUTO_BUFFER struct buffer result = {0};
    submit->blocker.retry = retry;
    if (!attempt(submit, &result, error))
        return false;
    if (result.length)
        return call_reply_text(submit->call, &result);
    call_lend(submit->call, (struct loan){.blocker = &submit->blocker});
    return call_park(submit->call, PARKED_IN_LINE, bytes, error);
}

void submit_call_free(struct submit_call *submit)
{
    submit_leave_line(&submit->blocker);
    fields_free(&receipt_fields, &submit->receipt);
}

struct submission submit_call_submission(struct submit_call *submit, const struct job_spec *spec)
{
    return (struct submission){
        .spec = spec,
        .uid = submit->call->uid,
        .caller = submit->options.caller_can_run ? submit->call->connection->pid : 0,
        .block = submit->options.block,
        .blocker = &submit->blocker,
    };
}

json_t *submit_call_instructions(const struct submit_call *submit, int64_t id)
{
    const struct engine *engine = submit->call->engine;
    AUTO_JOB struct job job = {0};
    store_job_load(engine->store, id, &job);
    const char *socket = engine->paths->socket;
    return json_pack("{so so so s{so ss ss so}}", "timeout", json_seconds(job.spec.timeout),
                     "kill_grace", json_seconds(job.spec.kill_grace), "max_output",
                     job.spec.max_output == UNBOUNDED ? json_null()
                                                      : json_integer(job.spec.max_output),
                     "env", "POOLD_JOB_ID", json_sprintf("%lld", (long long)id), "POOLD_POOL",
                     buffer_text(&job.spec.pool), "POOLD_ATTEMPT", "1", "POOLD_SOCKET",
                     json_bytes(socket, strlen(socket)));
}
