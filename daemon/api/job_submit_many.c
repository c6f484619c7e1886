/* job.submit_many. It has one turn's time, so it may take only some of its jobs. */
#include <stdlib.h>

#include "common/env.h"
#include "common/json.h"
#include "common/limits.h"
#include "daemon/api/methods.h"
#include "daemon/api/submit_call.h"

#define SLICE_NS 20000000

struct bulk_params {
    uint64_t given;
    int64_t check;
    const json_t *jobs, *defaults;
};

#define AT(member) .offset = offsetof(struct bulk_params, member)

static const struct field fields[] = {
    {"check", FIELD_BOOL, AT(check)},
    {"jobs", FIELD_JSON, AT(jobs), .required = true},
    {"defaults", FIELD_JSON, AT(defaults)},
};
static const struct field_table table = FIELD_TABLE(fields);

struct bulk {
    struct submit_call submit;
    struct bulk_params params;
    struct job_spec defaults, *jobs;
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
    struct bulk *bulk = state;
    task_withdraw(engine, &bulk->check.task);
    ordered_set_free(&bulk->check.blocks);
    submit_call_free(&bulk->submit);
    fields_free(&job_fields, &bulk->defaults);
    for (size_t i = 0; i < bulk->count; i++)
        fields_free(&job_fields, &bulk->jobs[i]);
    free(bulk->jobs);
    free(bulk->ids);
    free(bulk);
}

static size_t bytes_held(const struct bulk *bulk)
{
    size_t bytes = sizeof(*bulk) + fields_bytes(&job_fields, &bulk->defaults);
    for (size_t i = 0; i < bulk->count; i++)
        bytes += sizeof(*bulk->jobs) + fields_bytes(&job_fields, &bulk->jobs[i]);
    return bytes;
}

/* The job laid over the defaults; it borrows from both. */
static struct job_spec whole_spec(const struct bulk *bulk, size_t index)
{
    struct job_spec spec = bulk->defaults;
    fields_borrow(&job_fields, &spec, &bulk->jobs[index]);
    return spec;
}

/* In a check, dependencies that the jobs repeat are looked up once. */
static void drop_checked_dependencies(const struct bulk *bulk, size_t index, struct job_spec *spec)
{
    const struct job_spec before = whole_spec(bulk, index - 1);
    if (buffer_equal(&spec->after, &before.after) &&
        buffer_equal(&spec->after_any, &before.after_any))
        spec->after = spec->after_any = (struct buffer){0};
}

/* `shared` keeps the ids of the defaults' blobs, so that they are looked up once. */
static bool offer_nth(struct bulk *bulk, size_t index, struct job_blobs *shared,
                      struct admission *admission, struct error *error)
{
    const struct job_spec *own = &bulk->jobs[index];
    struct job_spec spec = whole_spec(bulk, index);
    if (bulk->params.check && index > 0)
        drop_checked_dependencies(bulk, index, &spec);
    const bool shares = !field_given(own, JOB_BASE_ENV) && !field_given(own, JOB_ENV) &&
                        !field_given(own, JOB_STDIN);
    struct submission submission = submit_call_submission(&bulk->submit, &spec);
    submission.check_only = bulk->params.check;
    submission.blobs = shares ? shared : NULL;
    submission.siblings =
        (struct siblings){bulk->ids, index, bulk->params.check ? &bulk->check.blocks : NULL};
    submission.blocker = index == 0 ? submission.blocker : NULL;
    return submit_job(bulk->submit.call->engine, &submission, admission, error);
}

static json_t *describe_refusal(const struct admission *admission, const struct error *error)
{
    return json_pack("{ss so}", "reason",
                     admission->halted ? "halted" : error_reason_name(error->reason), "message",
                     json_sentence(error->message));
}

/* A refusal is part of the result, since the jobs before it stay taken. */
static bool take(struct submit_call *submit, struct taking *taking, struct error *error)
{
    struct bulk *bulk = CONTAINER_OF(submit, struct bulk, submit);
    const uint64_t deadline = uv_hrtime() + SLICE_NS;
    json_auto_t *ids = json_array();
    json_t *refusal = NULL, *run = NULL, *shut_down = NULL;
    json_int_t discarded = 0, evicted = 0, existing = 0;
    struct job_blobs shared = {0};
    for (size_t i = 0; i < bulk->count && !run && (i == 0 || uv_hrtime() < deadline); i++) {
        struct admission admission;
        if (!offer_nth(bulk, i, &shared, &admission, error))
            refusal = describe_refusal(&admission, error);
        else if (admission.verdict == VERDICT_BLOCKED && i == 0)
            return true;
        if (refusal || admission.verdict == VERDICT_BLOCKED)
            break;
        submit_leave_line(&submit->blocker); /* or the next job would wait behind this one */
        bulk->ids[i] = admission.id;
        json_array_append_new(ids, json_integer(admission.id));
        discarded += admission.verdict == VERDICT_DISCARDED;
        evicted += admission.evicted != 0;
        existing += admission.existing;
        shut_down = admission.shut_down ? json_true() : shut_down;
        if (admission.verdict == VERDICT_CALLER_RUNS)
            run = submit_call_instructions(submit, admission.id);
    }
    taking->has_job = json_array_size(ids) > 0;
    taking->result = json_pack("{sO sI sI so* so* so* so*}", "ids", ids, "discarded", discarded,
                               "evicted", evicted, "refusal", refusal, "run", run, "shut_down",
                               shut_down, "existing", existing ? json_integer(existing) : NULL);
    return true;
}

static bool read_spec(const json_t *object, struct job_spec *spec, struct error *error)
{
    if (object && !json_is_object(object))
        return error_set(error, ERROR_INVALID, "must be an object of a job's fields");
    return fields_read(object, &(struct field_target){&job_fields, spec}, 1, error);
}

/* Each job's `env` gets a copy of the defaults', so the request's limit bounds their sum too. */
static bool merge_env(const struct bulk *bulk, struct job_spec *own, size_t *copied,
                      struct error *error)
{
    if (!field_given(own, JOB_ENV) || bulk->defaults.env.length == 0)
        return true;
    if ((*copied += bulk->defaults.env.length) > 4L * LIMIT_REQUEST_BYTES)
        return error_set(error, ERROR_TOO_LARGE,
                         "env: laid over the defaults', it passes the limit of 16 MiB a request");
    AUTO_BUFFER struct buffer top = own->env;
    own->env = (struct buffer){0};
    env_merge(&own->env, (const struct buffer *const[]){&bulk->defaults.env, &top}, 2);
    return true;
}

static bool read_nth(struct bulk *bulk, size_t index, size_t *copied, struct error *error)
{
    struct job_spec *own = &bulk->jobs[index];
    if (!read_spec(json_array_get(bulk->params.jobs, index), own, error) ||
        !merge_env(bulk, own, copied, error))
        return false;
    const struct job_spec spec = whole_spec(bulk, index);
    return job_spec_check(&spec, error) && dependencies_check_form(own, index, error);
}

static void fail_at(struct bulk *bulk, size_t index, const struct error *error)
{
    call_fail_with(bulk->submit.call, 0, error, json_pack("{sI}", "index", (json_int_t)index));
}

/* A task, since each of the jobs may have as many dependencies as a whole turn has time for. */
static bool check_next(struct engine *engine, struct task *task)
{
    (void)engine;
    struct bulk *bulk = CONTAINER_OF(task, struct bulk, check.task);
    struct admission admission;
    return bulk->check.passed < bulk->count &&
           offer_nth(bulk, bulk->check.passed, NULL, &admission, &bulk->check.error) &&
           ++bulk->check.passed < bulk->count;
}

static void end_check(struct engine *engine, struct task *task, const struct error *failure)
{
    (void)engine;
    struct bulk *bulk = CONTAINER_OF(task, struct bulk, check.task);
    if (failure)
        call_fail(bulk->submit.call, failure);
    else if (bulk->check.passed < bulk->count)
        fail_at(bulk, bulk->check.passed, &bulk->check.error);
    else
        call_reply(bulk->submit.call,
                   json_pack("{s[] si si}", "ids", "discarded", 0, "evicted", 0));
}

static bool begin_check(struct bulk *bulk, struct error *error)
{
    call_park(bulk->submit.call, PARKED_READING, bytes_held(bulk), error);
    bulk->check.task = (struct task){.step = check_next, .done = end_check};
    task_start_now(bulk->submit.call->engine, &bulk->check.task);
    return true;
}

/* All but the jobs themselves. */
static bool read_request(struct bulk *bulk, const json_t *params, struct error *error)
{
    const struct field_target targets[] = {{&table, &bulk->params},
                                           {&submit_option_fields, &bulk->submit.options},
                                           {&receipt_fields, &bulk->submit.receipt}};
    if (!fields_read(params, targets, COUNT_OF(targets), error) ||
        !receipt_check(&bulk->submit.receipt, error))
        return false;
    if (!json_is_array(bulk->params.jobs))
        return error_set(error, ERROR_INVALID, "jobs: must be an array");
    if (json_array_size(bulk->params.jobs) > LIMIT_BULK_JOBS)
        return error_set(error, ERROR_TOO_LARGE, "jobs: the limit is %d in one request",
                         LIMIT_BULK_JOBS);
    if (!read_spec(bulk->params.defaults, &bulk->defaults, error) ||
        !dependencies_check_form(&bulk->defaults, 0, error))
        return error_prefix(error, "defaults: ");
    fields_default(&job_fields, &bulk->defaults);
    return true;
}

bool job_submit_many(struct call *call, const json_t *params, struct error *error)
{
    struct bulk *bulk = xcalloc(1, sizeof(*bulk));
    bulk->submit = (struct submit_call){.call = call, .take = take};
    call_own(call, bulk, release);
    if (!read_request(bulk, params, error))
        return false;
    bulk->count = json_array_size(bulk->params.jobs);
    bulk->jobs = xcalloc(bulk->count + 1, sizeof(*bulk->jobs));
    bulk->ids = xcalloc(bulk->count + 1, sizeof(*bulk->ids));
    for (size_t i = 0, copied = 0; i < bulk->count; i++) {
        if (!read_nth(bulk, i, &copied, error)) {
            fail_at(bulk, i, error);
            return true;
        }
    }
    return bulk->params.check ? begin_check(bulk, error)
                              : submit_call_run(&bulk->submit, bytes_held(bulk), error);
}
