/* job.submit and job.submit_many. Either is carried out within one turn, so its jobs and its
 * receipt are stored whole or not at all. For lack of time, the second may take only some of its
 * jobs. If the first job has many dependencies, a task looks them up before that turn. */
#include <stdlib.h>

#include "common/env.h"
#include "common/json.h"
#include "common/limits.h"
#include "daemon/api/handlers.h"
#include "daemon/api/receipt.h"
#include "daemon/engine/dispatch.h"
#include "daemon/engine/links.h"
#include "daemon/engine/submit.h"
#include "daemon/engine/task.h"
#include "daemon/store/users.h"

#define SLICE_NS 20000000

struct submit_params {
    uint64_t given;
    int64_t caller_can_run, block, check;
    const json_t *jobs, *defaults;
};

#define AT(member) .offset = offsetof(struct submit_params, member)

static const struct field fields[] = {
    {"caller_can_run", FIELD_BOOL, AT(caller_can_run)},
    {"block", FIELD_BOOL, AT(block)},
    {"check", FIELD_BOOL, AT(check)},
    {"jobs", FIELD_JSON, AT(jobs), .required = true},
    {"defaults", FIELD_JSON, AT(defaults)},
};
static const struct field_table many_table = FIELD_TABLE(fields), single_table = {fields, 2};

/* job.submit has no `jobs`: its one job is the defaults. */
struct submit {
    struct call *call;
    struct receipt receipt;
    struct blocked_submit blocked;
    struct submit_params params;
    struct job_spec defaults, *jobs;
    size_t count;
    int64_t *ids;
    struct task task;
    struct parents parents; /* those of the first job, or of the one that a check has come to */
    size_t parents_charged; /* the most bytes that they have held */
    struct {
        size_t passed;
        struct ordered_set blocks;
        struct error error;
    } check;
};

static void release(void *state)
{
    struct submit *submit = state;
    task_withdraw(&submit->task);
    parents_free(&submit->parents);
    ordered_set_free(&submit->check.blocks);
    blocked_leave(&submit->blocked);
    fields_free(&receipt_fields, &submit->receipt);
    fields_free(&job_fields, &submit->defaults);
    for (size_t i = 0; i < submit->count; i++)
        fields_free(&job_fields, &submit->jobs[i]);
    free(submit->jobs);
    free(submit->ids);
    free(submit);
}

static size_t bytes_held(const struct submit *submit)
{
    size_t bytes = sizeof(*submit) + fields_bytes(&job_fields, &submit->defaults);
    for (size_t i = 0; i < submit->count; i++)
        bytes += sizeof(*submit->jobs) + fields_bytes(&job_fields, &submit->jobs[i]);
    return bytes;
}

/* The job laid over the defaults; it borrows from both. */
static struct job_spec whole_spec(const struct submit *submit, size_t index)
{
    struct job_spec spec = submit->defaults;
    if (submit->jobs)
        fields_borrow(&job_fields, &spec, &submit->jobs[index]);
    return spec;
}

/* In a check, dependencies that the jobs repeat are looked up once. */
static struct job_spec spec_to_offer(const struct submit *submit, size_t index)
{
    struct job_spec spec = whole_spec(submit, index);
    if (!submit->params.check || index == 0)
        return spec;
    const struct job_spec before = whole_spec(submit, index - 1);
    if (buffer_equal(&spec.after, &before.after) &&
        buffer_equal(&spec.after_any, &before.after_any))
        spec.after = spec.after_any = (struct buffer){0};
    return spec;
}

static struct siblings siblings_of(struct submit *submit, size_t index)
{
    return (struct siblings){submit->ids, index,
                             submit->params.check ? &submit->check.blocks : NULL};
}

/* A step of looking up a job's parents. True while there is more. */
static bool look_up(struct submit *submit, size_t index)
{
    const struct job_spec spec = spec_to_offer(submit, index);
    const bool more =
        parents_look_up(&submit->parents, &spec, submit->call->uid, siblings_of(submit, index));
    const size_t bytes = submit->parents.edges.capacity * sizeof(struct edge);
    if (bytes > submit->parents_charged) {
        call_charge(submit->call, bytes - submit->parents_charged);
        submit->parents_charged = bytes;
    }
    return more;
}

static struct submission submission_of(struct submit *submit, const struct job_spec *spec)
{
    return (struct submission){
        .spec = spec,
        .uid = submit->call->uid,
        .caller = submit->params.caller_can_run ? submit->call->connection->pid : 0,
        .block = submit->params.block,
        .check_only = submit->params.check,
        .blocked = &submit->blocked,
        .parents = submit->parents.listed ? &submit->parents : NULL,
    };
}

/* `shared` keeps the ids of the defaults' blobs, so that they are looked up once. */
static bool offer_nth(struct submit *submit, size_t index, struct job_blobs *shared,
                      struct admission *admission, struct error *error)
{
    const struct job_spec *own = &submit->jobs[index];
    const struct job_spec spec = spec_to_offer(submit, index);
    const bool shares = !field_given(own, JOB_BASE_ENV) && !field_given(own, JOB_ENV) &&
                        !field_given(own, JOB_STDIN);
    struct submission submission = submission_of(submit, &spec);
    submission.blobs = shares ? shared : NULL;
    submission.siblings = siblings_of(submit, index);
    submission.blocked = index == 0 ? submission.blocked : NULL;
    return submit_job(&submission, admission, error);
}

/* The result's `run`: what a caller needs to run the job as a worker would. NULL if it is not to.
 */
static json_t *instructions(const struct admission *admission)
{
    AUTO_JOB struct job job = {0};
    if (admission->verdict != VERDICT_CALLER_RUNS ||
        !store_job_load(engine->store, admission->id, &job))
        return NULL;
    const char *socket = engine->paths->socket;
    return json_pack(
        "{so so so so s{so ss ss so so}}", "shell",
        field_to_json(&job_fields, JOB_SHELL, &job.spec), "timeout", json_seconds(job.spec.timeout),
        "kill_grace", json_seconds(job.spec.kill_grace), "max_output",
        job.spec.max_output == UNBOUNDED ? json_null() : json_integer(job.spec.max_output), "env",
        "POOLD_JOB_ID", json_sprintf("%lld", (long long)job.id), "POOLD_POOL",
        buffer_text(&job.spec.pool), "POOLD_ATTEMPT", "1", "POOLD_SOCKET",
        json_bytes(socket, strlen(socket)), "POOLD_SLOT",
        json_sprintf("%lld", (long long)job.latest.job_slot));
}

/* Leaves *result NULL if the submitter is now in line. So does take_many(). */
static bool take_one(struct submit *submit, json_t **result, struct error *error)
{
    static const char *const outcomes[] = {[VERDICT_ACCEPTED] = "accepted",
                                           [VERDICT_DISCARDED] = "discarded",
                                           [VERDICT_CALLER_RUNS] = "caller-runs"};
    const struct submission submission = submission_of(submit, &submit->defaults);
    struct admission taken;
    if (!submit_job(&submission, &taken, error))
        return false;
    if (taken.verdict != VERDICT_BLOCKED)
        *result = json_pack("{sI ss s[o*] so* so* so* ss}", "id", (json_int_t)taken.id, "outcome",
                            outcomes[taken.verdict], "evicted",
                            taken.evicted ? json_integer(taken.evicted) : NULL, "existing",
                            taken.existing ? json_true() : NULL, "shut_down",
                            taken.shut_down ? json_true() : NULL, "run", instructions(&taken),
                            "store", store_identity(engine->store));
    return true;
}

static json_t *describe_refusal(const struct admission *admission, const struct error *error)
{
    return json_pack("{ss so}", "reason",
                     admission->halted ? "halted" : error_reason_name(error->reason), "message",
                     json_sentence(error->message));
}

/* What a request may still spend. Bytes count apart, since their time comes with the commit. */
struct budget {
    uint64_t deadline;
    size_t bytes_spent;
};

/* A job with many parents is left for a request that begins with it. */
static bool can_afford(const struct submit *submit, size_t index, struct budget *budget)
{
    const struct job_spec spec = whole_spec(submit, index);
    budget->bytes_spent += spec.argv.length + spec.command.length + spec.args.length;
    return index == 0 || (uv_hrtime() < budget->deadline &&
                          budget->bytes_spent <= LIMIT_REQUEST_BYTES && !parents_are_many(&spec));
}

/* A refusal is part of the result, since the jobs before it stay taken. */
static bool take_many(struct submit *submit, json_t **result, struct error *error)
{
    struct budget budget = {.deadline = uv_hrtime() + SLICE_NS};
    json_auto_t *ids = json_array();
    json_t *refusal = NULL, *run = NULL, *shut_down = NULL;
    json_int_t discarded = 0, evicted = 0, existing = 0;
    struct job_blobs shared = {0};
    for (size_t i = 0; i < submit->count && !run && can_afford(submit, i, &budget); i++) {
        struct admission admission;
        if (!offer_nth(submit, i, &shared, &admission, error))
            refusal = describe_refusal(&admission, error);
        else if (admission.verdict == VERDICT_BLOCKED && i == 0)
            return true;
        if (refusal || admission.verdict == VERDICT_BLOCKED)
            break;
        blocked_leave(&submit->blocked); /* or the next job would wait behind this one */
        parents_free(&submit->parents);
        submit->ids[i] = admission.id;
        json_array_append_new(ids, json_integer(admission.id));
        discarded += admission.verdict == VERDICT_DISCARDED;
        evicted += admission.evicted != 0;
        existing += admission.existing;
        shut_down = admission.shut_down ? json_true() : shut_down;
        run = instructions(&admission);
    }
    *result = json_pack("{sO sI sI so* so* so* so*}", "ids", ids, "discarded", discarded, "evicted",
                        evicted, "refusal", refusal, "run", run, "shut_down", shut_down, "existing",
                        existing ? json_integer(existing) : NULL);
    return true;
}

static int64_t last_id_of(const json_t *result)
{
    const json_t *ids = json_object_get(result, "ids");
    return json_integer_value(ids ? json_array_get(ids, json_array_size(ids) - 1)
                                  : json_object_get(result, "id"));
}

/* Leaves `text` empty if the submitter is now in line. */
static bool attempt(struct submit *submit, struct buffer *text, struct error *error)
{
    if (receipt_recall(submit->call, &submit->receipt, text))
        return true;
    json_auto_t *result = NULL;
    if (!(submit->jobs ? take_many : take_one)(submit, &result, error))
        return false;
    if (result)
        json_append(text, result);
    /* A request without a job leaves nothing stored, since anyone who can connect may send it. */
    if (result && (!submit->jobs || submit->ids[0])) {
        receipt_keep(submit->call, &submit->receipt, text);
        store_set_last_job(engine->store, submit->call->uid, last_id_of(result));
    }
    return true;
}

void submit_call_retry(struct blocked_submit *blocked)
{
    struct submit *submit = CONTAINER_OF(blocked, struct submit, blocked);
    AUTO_BUFFER struct buffer result = {0};
    struct error error;
    if (connection_has_hung_up(submit->call->connection))
        call_withdraw(submit->call);
    else if (!attempt(submit, &result, &error))
        call_fail(submit->call, &error);
    else if (result.length)
        call_reply_text(submit->call, &result);
}

static bool reply_or_wait(struct submit *submit, struct error *error)
{
    AUTO_BUFFER struct buffer result = {0};
    if (!attempt(submit, &result, error))
        return false;
    if (result.length)
        return call_reply_text(submit->call, &result);
    call_lend(submit->call, (struct loan){.blocked = &submit->blocked});
    const bool counted = submit->call->parking != PARKED_NOT;
    return call_park(submit->call, PARKED_IN_LINE, counted ? 0 : bytes_held(submit), error);
}

/* It also waits until earlier jobs are linked, or submits would come faster than that is done. */
static bool prepare(struct task *task)
{
    struct submit *submit = CONTAINER_OF(task, struct submit, task);
    return submit->call->connection && (look_up(submit, 0) || links_are_being_added());
}

static void on_prepared(struct task *task, const struct error *failure)
{
    struct submit *submit = CONTAINER_OF(task, struct submit, task);
    struct error error;
    if (failure) {
        call_fail(submit->call, failure);
    } else if (!submit->call->connection) {
        call_withdraw(submit->call);
    } else {
        dispatch_all(false); /* as before a request: other tasks may have freed jobs */
        if (!reply_or_wait(submit, &error))
            call_fail(submit->call, &error);
    }
}

static bool begin_submit(struct submit *submit, struct error *error)
{
    const struct job_spec first = whole_spec(submit, 0);
    if (!parents_are_many(&first))
        return reply_or_wait(submit, error);
    call_park(submit->call, PARKED_CHANGING, bytes_held(submit), error);
    submit->task = (struct task){.step = prepare, .done = on_prepared};
    task_start_now(&submit->task);
    return true;
}

static struct submit *submit_new(struct call *call)
{
    struct submit *submit = xcalloc(1, sizeof(*submit));
    submit->call = call;
    call_own(call, submit, release);
    return submit;
}

bool job_submit(struct call *call, const json_t *params, struct error *error)
{
    struct submit *submit = submit_new(call);
    const struct field_target targets[] = {{&job_fields, &submit->defaults},
                                           {&single_table, &submit->params},
                                           {&receipt_fields, &submit->receipt}};
    if (!fields_read(params, targets, COUNT_OF(targets), error) ||
        !job_spec_check(&submit->defaults, error) || !receipt_check(&submit->receipt, error))
        return false;
    fields_default(&job_fields, &submit->defaults);
    return begin_submit(submit, error);
}

static bool read_spec(const json_t *object, struct job_spec *spec, struct error *error)
{
    if (object && !json_is_object(object))
        return error_set(error, ERROR_INVALID, "must be an object of a job's fields");
    return fields_read(object, &(struct field_target){&job_fields, spec}, 1, error);
}

/* Each job's `env` gets a copy of the defaults', so the request's limit bounds their sum too. */
static bool merge_env(const struct submit *submit, struct job_spec *own, size_t *copied,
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

static bool read_nth(struct submit *submit, size_t index, size_t *copied, struct error *error)
{
    struct job_spec *own = &submit->jobs[index];
    if (!read_spec(json_array_get(submit->params.jobs, index), own, error) ||
        !merge_env(submit, own, copied, error))
        return false;
    const struct job_spec spec = whole_spec(submit, index);
    return job_spec_check(&spec, error) && parents_check_form(own, index, error);
}

static void fail_at(struct submit *submit, size_t index, const struct error *error)
{
    call_fail_with(submit->call, 0, error, json_pack("{sI}", "index", (json_int_t)index));
}

static bool check_next(struct task *task)
{
    struct submit *submit = CONTAINER_OF(task, struct submit, task);
    const size_t index = submit->check.passed;
    struct admission admission;
    if (index == submit->count)
        return false;
    if (look_up(submit, index))
        return true;
    if (!offer_nth(submit, index, NULL, &admission, &submit->check.error))
        return false;
    if (submit->parents.failed) /* the job passed by its key, but its blocks did not */
        ordered_set_free(&submit->check.blocks);
    parents_free(&submit->parents);
    return ++submit->check.passed < submit->count;
}

static void end_check(struct task *task, const struct error *failure)
{
    struct submit *submit = CONTAINER_OF(task, struct submit, task);
    if (failure)
        call_fail(submit->call, failure);
    else if (submit->check.passed < submit->count)
        fail_at(submit, submit->check.passed, &submit->check.error);
    else
        call_reply(submit->call, json_pack("{s[] si si}", "ids", "discarded", 0, "evicted", 0));
}

static bool begin_check(struct submit *submit, struct error *error)
{
    call_park(submit->call, PARKED_READING, bytes_held(submit), error);
    submit->task = (struct task){.step = check_next, .done = end_check, .only_reads = true};
    task_start_now(&submit->task);
    return true;
}

/* All but the jobs themselves. */
static bool read_request(struct submit *submit, const json_t *params, struct error *error)
{
    const struct field_target targets[] = {{&many_table, &submit->params},
                                           {&receipt_fields, &submit->receipt}};
    if (!fields_read(params, targets, COUNT_OF(targets), error) ||
        !receipt_check(&submit->receipt, error))
        return false;
    if (!json_is_array(submit->params.jobs))
        return error_set(error, ERROR_INVALID, "jobs: must be an array");
    if (json_array_size(submit->params.jobs) > LIMIT_BULK_JOBS)
        return error_set(error, ERROR_TOO_LARGE, "jobs: the limit is %d in one request",
                         LIMIT_BULK_JOBS);
    if (!read_spec(submit->params.defaults, &submit->defaults, error) ||
        !parents_check_form(&submit->defaults, 0, error))
        return error_prefix(error, "defaults: ");
    fields_default(&job_fields, &submit->defaults);
    return true;
}

bool job_submit_many(struct call *call, const json_t *params, struct error *error)
{
    struct submit *submit = submit_new(call);
    if (!read_request(submit, params, error))
        return false;
    submit->count = json_array_size(submit->params.jobs);
    submit->jobs = xcalloc(submit->count + 1, sizeof(*submit->jobs));
    submit->ids = xcalloc(submit->count + 1, sizeof(*submit->ids));
    for (size_t i = 0, copied = 0; i < submit->count; i++) {
        if (!read_nth(submit, i, &copied, error)) {
            fail_at(submit, i, error);
            return true;
        }
    }
    return submit->params.check ? begin_check(submit, error) : begin_submit(submit, error);
}
