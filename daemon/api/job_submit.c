#include <stdlib.h>

#include "common/clock.h"
#include "common/json.h"
#include "daemon/api/methods.h"
#include "daemon/engine/submit.h"
#include "daemon/store/receipts.h"

struct submit_options {
    uint64_t given;
    struct buffer client;
    int64_t seq, caller_can_run;
};

enum { OPTION_CLIENT, OPTION_SEQ };

static const struct field option_fields[] = {
    [OPTION_CLIENT] = {"client", FIELD_LABEL, .offset = offsetof(struct submit_options, client)},
    [OPTION_SEQ] = {"seq", FIELD_INT, .offset = offsetof(struct submit_options, seq)},
    {"caller_can_run", FIELD_BOOL, .offset = offsetof(struct submit_options, caller_can_run)},
};
static const struct field_table option_table = FIELD_TABLE(option_fields);

struct submit_call {
    struct call *call;
    struct job_spec spec;
    struct submit_options options;
    struct blocker blocker;
};

static void release(struct engine *engine, void *state)
{
    (void)engine;
    struct submit_call *submit = state;
    submit_leave_line(&submit->blocker);
    fields_free(&job_fields, &submit->spec);
    fields_free(&option_table, &submit->options);
    free(submit);
}

/* What a caller needs to run the job as a worker would. */
static json_t *instructions(struct engine *engine, int64_t id)
{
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

static void describe(struct engine *engine, const struct admission *admission, struct buffer *out)
{
    static const char *const outcomes[] = {[VERDICT_ACCEPTED] = "accepted",
                                           [VERDICT_DISCARDED] = "discarded",
                                           [VERDICT_CALLER_RUNS] = "caller-runs"};
    json_auto_t *result = json_pack("{sI ss s[o*]}", "id", (json_int_t)admission->id, "outcome",
                                    outcomes[admission->verdict], "evicted",
                                    admission->evicted ? json_integer(admission->evicted) : NULL);
    if (admission->existing)
        json_object_set_new(result, "existing", json_true());
    if (admission->verdict == VERDICT_CALLER_RUNS)
        json_object_set_new(result, "run", instructions(engine, admission->id));
    json_append(out, result);
}

/* Leaves `result` empty if the submitter is now in line. */
static bool attempt(struct submit_call *submit, struct buffer *result, struct error *error)
{
    const struct call *call = submit->call;
    const struct submit_options *options = &submit->options;
    const struct receipt_key key = {options->client.data, options->seq, call->uid};
    if (key.client && store_receipt_get(call->engine->store, &key, result))
        return true;
    const struct submission submission = {
        .spec = &submit->spec,
        .uid = call->uid,
        .caller = options->caller_can_run ? call->connection->pid : 0,
        .blocker = &submit->blocker,
    };
    struct admission admission;
    if (!submit_job(call->engine, &submission, &admission, error))
        return false;
    if (admission.verdict == VERDICT_BLOCKED)
        return true;
    describe(call->engine, &admission, result);
    if (key.client)
        store_receipt_put(call->engine->store, &key, clock_wall_ms(), result->data);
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

static size_t spec_bytes(const struct job_spec *spec)
{
    return sizeof(struct submit_call) + spec->argv.length + spec->command.length +
           spec->args.length + spec->cwd.length + spec->base_env.length + spec->env.length +
           spec->input.length;
}

bool job_submit(struct call *call, const json_t *params, struct error *error)
{
    struct submit_call *submit = xcalloc(1, sizeof(*submit));
    submit->call = call;
    submit->blocker.retry = retry;
    call_own(call, submit, release);
    const struct field_target targets[] = {{&job_fields, &submit->spec},
                                           {&option_table, &submit->options}};
    if (!fields_read(params, targets, COUNT_OF(targets), error) ||
        !job_spec_check(&submit->spec, error))
        return false;
    if (field_given(&submit->options, OPTION_CLIENT) != field_given(&submit->options, OPTION_SEQ))
        return error_set(error, ERROR_INVALID, "client and seq go together");
    fields_default(&job_fields, &submit->spec);
    AUTO_BUFFER struct buffer result = {0};
    if (!attempt(submit, &result, error))
        return false;
    return result.length ? call_reply_text(call, &result)
                         : call_park(call, PARKED_IN_LINE, spec_bytes(&submit->spec), error);
}
