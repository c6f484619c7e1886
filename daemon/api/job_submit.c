/* job.submit and job.submit_many. Either is carried out within one turn, so it and its receipt are
 * stored whole or not at all; that is why the second may take only some of its jobs. */
#include <stdlib.h>

#include "common/env.h"
#include "common/json.h"
#include "common/limits.h"
#include "daemon/api/methods.h"
#include "daemon/api/receipt.h"
#include "daemon/engine/submit.h"

#define BULK_SLICE_NS 20000000

struct submit_options {
    uint64_t given;
    int64_t caller_can_run, block, check;
    const json_t *jobs, *defaults;
};

#define AT(member) .offset = offsetof(struct submit_options, member)

static const struct field option_fields[] = {
    {"caller_can_run", FIELD_BOOL, AT(caller_can_run)},
    {"block", FIELD_BOOL, AT(block)},
    {"check", FIELD_BOOL, AT(check)},
    {"jobs", FIELD_JSON, AT(jobs), .required = true},
    {"defaults", FIELD_JSON, AT(defaults)},
};
static const struct field_table bulk_options = FIELD_TABLE(option_fields);
static const struct field_table single_options = {option_fields, 2};

struct submit_call {
    struct call *call;
    struct submit_options options;
    struct receipt receipt;
    struct blocker blocker;
    struct job_spec defaults; /* for job.submit, the job */
    struct job_spec *jobs;    /* NULL for job.submit */
    size_t count;
    int64_t *ids;
    struct {
        struct task task;
        size_t passed;
        struct ordered_set blocks;
        struct error error;
    } check;
};

static void release(struct engine *engine, void *state)
{
    struct submit_call *submit = state;
    task_withdraw(engine, &submit->check.task);
    ordered_set_free(&submit->check.blocks);
    submit_leave_line(&submit->blocker);
    fields_free(&job_fields, &submit->defaults);
    fields_free(&receipt_fields, &submit->receipt);
    for (size_t i = 0; i < submit->count; i++)
        fields_free(&job_fields, &submit->jobs[i]);
    free(submit->jobs);
    free(submit->ids);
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

static struct submission submission_of(struct submit_call *submit, const struct job_spec *spec)
{
    return (struct submission){
        .spec = spec,
        .uid = submit->call->uid,
        .caller = submit->options.caller_can_run ? submit->call->connection->pid : 0,
        .block = submit->options.block,
        .check_only = submit->options.check,
        .blocker = &submit->blocker,
    };
}

/* Each take function leaves *result NULL if the submitter is now in line. */
static bool take_one(struct submit_call *submit, json_t **result, struct error *error)
{
    static const char *const outcomes[] = {[VERDICT_ACCEPTED] = "accepted",
                                           [VERDICT_DISCARDED] = "discarded",
                                           [VERDICT_CALLER_RUNS] = "caller-runs"};
    const struct submission submission = submission_of(submit, &submit->defaults);
    struct admission admission;
    if (!submit_job(submit->call->engine, &submission, &admission, error))
        return false;
    if (admission.verdict == VERDICT_BLOCKED)
        return true;
    *result = json_pack("{sI ss s[o*]}", "id", (json_int_t)admission.id, "outcome",
                        outcomes[admission.verdict], "evicted",
                        admission.evicted ? json_integer(admission.evicted) : NULL);
    if (admission.existing)
        json_object_set_new(*result, "existing", json_true());
    if (admission.shut_down)
        json_object_set_new(*result, "shut_down", json_true());
    if (admission.verdict == VERDICT_CALLER_RUNS)
        json_object_set_new(*result, "run", instructions(submit->call->engine, admission.id));
    return true;
}

/* The job laid over the defaults; it borrows from both. */
static struct job_spec whole_spec(const struct submit_call *submit, size_t index)
{
    struct job_spec spec = submit->defaults;
    fields_borrow(&job_fields, &spec, &submit->jobs[index]);
    return spec;
}

/* In a check, dependencies that the jobs repeat are looked up once. */
static void drop_checked_dependencies(const struct submit_call *submit, size_t index,
                                      struct job_spec *spec)
{
    const struct job_spec before = whole_spec(submit, index - 1);
    if (buffer_equal(&spec->after, &before.after) &&
        buffer_equal(&spec->after_any, &before.after_any))
        spec->after = spec->after_any = (struct buffer){0};
}

/* `shared` keeps the ids of the defaults' blobs, so that they are looked up once. */
static bool offer_nth(struct submit_call *submit, size_t index, struct job_blobs *shared,
                      struct admission *admission, struct error *error)
{
    const struct job_spec *own = &submit->jobs[index];
    struct job_spec spec = whole_spec(submit, index);
    if (submit->options.check && index > 0)
        drop_checked_dependencies(submit, index, &spec);
    const bool shares = !field_given(own, JOB_BASE_ENV) && !field_given(own, JOB_ENV) &&
                        !field_given(own, JOB_STDIN);
    struct submission submission = submission_of(submit, &spec);
    submission.blobs = shares ? shared : NULL;
    submission.siblings =
        (struct siblings){submit->ids, index, submit->options.check ? &submit->check.blocks : NULL};
    submission.blocker = index == 0 ? submission.blocker : NULL;
    return submit_job(submit->call->engine, &submission, admission, error);
}

static json_t *take_many(struct submit_call *submit)
{
    const uint64_t deadline = uv_hrtime() + BULK_SLICE_NS;
    json_auto_t *ids = json_array();
    json_t *refusal = NULL, *run = NULL, *shut_down = NULL;
    json_int_t discarded = 0, evicted = 0;
    struct job_blobs shared = {0};
    for (size_t i = 0; i < submit->count && !run && (i == 0 || uv_hrtime() < deadline); i++) {
        struct admission admission;
        struct error error;
        if (!offer_nth(submit, i, &shared, &admission, &error))
            refusal = json_pack("{ss so}", "reason",
                                admission.halted ? "halted" : error_reason_name(error.reason),
                                "message", json_sentence(error.message));
        else if (admission.verdict == VERDICT_BLOCKED && i == 0)
            return NULL;
        if (refusal || admission.verdict == VERDICT_BLOCKED)
            break;
        submit_leave_line(&submit->blocker); /* or the next job would wait behind this one */
        submit->ids[i] = admission.id;
        json_array_append_new(ids, json_integer(admission.id));
        discarded += admission.verdict == VERDICT_DISCARDED;
        evicted += admission.evicted != 0;
        shut_down = admission.shut_down ? json_true() : shut_down;
        if (admission.verdict == VERDICT_CALLER_RUNS)
            run = instructions(submit->call->engine, admission.id);
    }
    return json_pack("{sO sI sI so* so* so*}", "ids", ids, "discarded", discarded, "evicted",
                     evicted, "refusal", refusal, "run", run, "shut_down", shut_down);
}

/* Leaves `text` empty if the submitter is now in line. */
static bool attempt(struct submit_call *submit, struct buffer *text, struct error *error)
{
    if (receipt_recall(submit->call, &submit->receipt, text))
        return true;
    json_auto_t *result = submit->jobs ? take_many(submit) : NULL;
    if (!submit->jobs && !take_one(submit, &result, error))
        return false;
    if (result)
        json_append(text, result);
    /* A request that made no job leaves nothing stored, since anyone who can connect may send it.
     */
    if (result && (!submit->jobs || submit->ids[0]))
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

static size_t bytes_held(const struct submit_call *submit)
{
    size_t bytes = sizeof(*submit) + fields_bytes(&job_fields, &submit->defaults);
    for (size_t i = 0; i < submit->count; i++)
        bytes += sizeof(*submit->jobs) + fields_bytes(&job_fields, &submit->jobs[i]);
    return bytes;
}

static bool reply_or_wait(struct submit_call *submit, struct error *error)
{
    AUTO_BUFFER struct buffer result = {0};
    if (!attempt(submit, &result, error))
        return false;
    if (result.length)
        return call_reply_text(submit->call, &result);
    return call_park(submit->call, PARKED_IN_LINE, bytes_held(submit), error);
}

static struct submit_call *begin(struct call *call)
{
    struct submit_call *submit = xcalloc(1, sizeof(*submit));
    submit->call = call;
    submit->blocker.retry = retry;
    call_own(call, submit, release);
    return submit;
}

bool job_submit(struct call *call, const json_t *params, struct error *error)
{
    struct submit_call *submit = begin(call);
    const struct field_target targets[] = {{&job_fields, &submit->defaults},
                                           {&single_options, &submit->options},
                                           {&receipt_fields, &submit->receipt}};
    if (!fields_read(params, targets, COUNT_OF(targets), error) ||
        !job_spec_check(&submit->defaults, error) || !receipt_check(&submit->receipt, error))
        return false;
    fields_default(&job_fields, &submit->defaults);
    return reply_or_wait(submit, error);
}

static bool read_spec(const json_t *object, struct job_spec *spec, struct error *error)
{
    if (object && !json_is_object(object))
        return error_set(error, ERROR_INVALID, "must be an object of a job's fields");
    return fields_read(object, &(struct field_target){&job_fields, spec}, 1, error);
}

/* Each job's `env` gets a copy of the defaults', so the request's limit bounds their sum too. */
static bool merge_env(const struct submit_call *submit, struct job_spec *own, size_t *copied,
                      struct error *error)
{
    if (!field_given(own, JOB_ENV) || submit->defaults.env.length == 0)
        return true;
    if ((*copied += submit->defaults.env.length) > 4L * LIMIT_REQUEST_BYTES)
        return error_set(error, ERROR_TOO_LARGE,
                         "env: laid over the defaults', it passes the limit of 16 MiB a request");
    AUTO_BUFFER struct buffer top = own->env;
    own->env = (struct buffer){0};
    env_merge(&own->env, (const struct buffer *const[]){&submit->defaults.env, &top}, 2);
    return true;
}

static bool read_nth(struct submit_call *submit, size_t index, size_t *copied, struct error *error)
{
    struct job_spec *own = &submit->jobs[index];
    if (!read_spec(json_array_get(submit->options.jobs, index), own, error) ||
        !merge_env(submit, own, copied, error))
        return false;
    const struct job_spec spec = whole_spec(submit, index);
    return job_spec_check(&spec, error) && dependencies_check_form(own, index, error);
}

static void fail_at(struct submit_call *submit, size_t index, const struct error *error)
{
    call_fail_with(submit->call, 0, error, json_pack("{sI}", "index", (json_int_t)index));
}

/* A task, since each of the jobs may have as many dependencies as a whole turn has time for. */
static bool check_next(struct engine *engine, struct task *task)
{
    (void)engine;
    struct submit_call *submit = CONTAINER_OF(task, struct submit_call, check.task);
    struct admission admission;
    return submit->check.passed < submit->count &&
           offer_nth(submit, submit->check.passed, NULL, &admission, &submit->check.error) &&
           ++submit->check.passed < submit->count;
}

static void end_check(struct engine *engine, struct task *task, const struct error *failure)
{
    (void)engine;
    struct submit_call *submit = CONTAINER_OF(task, struct submit_call, check.task);
    if (failure)
        call_fail(submit->call, failure);
    else if (submit->check.passed < submit->count)
        fail_at(submit, submit->check.passed, &submit->check.error);
    else
        call_reply(submit->call, json_pack("{s[] si si}", "ids", "discarded", 0, "evicted", 0));
}

static bool begin_check(struct submit_call *submit, struct error *error)
{
    call_park(submit->call, PARKED_READING, bytes_held(submit), error);
    submit->check.task = (struct task){.step = check_next, .done = end_check};
    task_start_now(submit->call->engine, &submit->check.task);
    return true;
}

bool job_submit_many(struct call *call, const json_t *params, struct error *error)
{
    struct submit_call *submit = begin(call);
    const struct submit_options *options = &submit->options;
    const struct field_target targets[] = {{&bulk_options, &submit->options},
                                           {&receipt_fields, &submit->receipt}};
    if (!fields_read(params, targets, COUNT_OF(targets), error) ||
        !receipt_check(&submit->receipt, error))
        return false;
    if (!json_is_array(options->jobs))
        return error_set(error, ERROR_INVALID, "jobs: must be an array");
    if (json_array_size(options->jobs) > LIMIT_BULK_JOBS)
        return error_set(error, ERROR_TOO_LARGE, "jobs: the limit is %d in one request",
                         LIMIT_BULK_JOBS);
    if (!read_spec(options->defaults, &submit->defaults, error) ||
        !dependencies_check_form(&submit->defaults, 0, error))
        return error_prefix(error, "defaults: ");
    fields_default(&job_fields, &submit->defaults);
    submit->count = json_array_size(options->jobs);
    submit->jobs = xcalloc(submit->count + 1, sizeof(*submit->jobs));
    submit->ids = xcalloc(submit->count + 1, sizeof(*submit->ids));
    for (size_t i = 0, copied = 0; i < submit->count; i++) {
        if (!read_nth(submit, i, &copied, error)) {
            fail_at(submit, i, error);
            return true;
        }
    }
    return options->check ? begin_check(submit, error) : reply_or_wait(submit, error);
}
