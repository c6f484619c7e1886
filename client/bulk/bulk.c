#include "client/bulk/bulk.h"

#include "client/io/json.h"
#include "client/io/report.h"
#include "client/jobs/batch.h"
#include "client/submit/caller_runs.h"
#include "common/env.h"
#include "common/limits.h"
#include "common/notice_fields.h"

/* The daemon serves nobody else while it reads a request. */
enum { REQUEST_BYTES = 512 << 10 };

static struct bulk_options options;
const struct bulk_options *const bulk_flags = &options;

#define AT(member) .offset = offsetof(struct bulk_options, member)
static const struct field bulk_fields[] = {
    {"jobs", FIELD_INT, AT(limit), .min = 1, .flag = 'j',
     .help = "Run at most N of the batch's jobs at once"},
    {"halt", FIELD_INT, AT(halt), .min = 1,
     .help = "After N or N% failures, cancel what has not started and take no more"},
    {"rate", FIELD_RATE, AT(rate), .unbounded = true,
     .help = "Start the batch's jobs no faster than this, as in 10/s, 30/min or 100/h"},
    {"append", FIELD_BOOL, AT(append), .tags = TAG_NO_FLAG,
     .help = "Join the latest batch of that name instead of opening one"},
    {"block", FIELD_BOOL, AT(block), .tags = TAG_NO_FLAG,
     .help = "Wait for room in a full pool, whatever its policy"},
};
static const struct field_table bulk_table = FIELD_TABLE(bulk_fields);

static bool read_flag(size_t index, const char *text, void *record, struct error *error)
{
    if (strcmp(bulk_fields[index].name, "halt") != 0)
        return field_read_text(&bulk_table, index, text, record, error);
    if (strstr(text, "fail="))
        return error_set(error, ERROR_INVALID,
                         "halt: give only what follows fail=, as in 1 or 10%%");
    const int length = (int)strcspn(text, "%");
    options.halt_is_percent = strcmp(text + length, "%") == 0;
    AUTO_FREE char *number =
        options.halt_is_percent ? xasprintf("%.*s", length, text) : xstrdup(text);
    return field_read_text(&bulk_table, index, number, record, error) &&
           (!options.halt_is_percent || options.halt <= 100 ||
            error_set(error, ERROR_INVALID, "halt: a percentage is 100 at most"));
}

const struct option_group bulk_group = {
    .table = &bulk_table, .record = &options, .read = read_flag};
const struct option_group bulk_batch_group = {
    .title = "Options",
    .table = &bulk_table,
    .record = &options,
    .hidden = TAG_NO_FLAG,
    .read = read_flag,
};

static struct notice_spec notice_flags;
const struct option_group bulk_notice_group = {.table = &notice_fields, .record = &notice_flags};

void bulk_pin(struct conn *conn, json_t *refs, json_t *pins)
{
    for (size_t i = 0; i < json_array_size(refs); i++) {
        const char *ref = json_string_value(json_array_get(refs, i));
        if (!ref || *ref != '@')
            continue;
        if (!json_has(pins, ref)) {
            AUTO_CALL struct call call = batch_get_call(ref + 1);
            rpc_finish(conn, &call);
            /* An unknown one is left for the check, which says where it is. */
            json_auto_t *name = call.result ? batch_full_name(ref + 1, call.result) : NULL;
            json_object_set_new(pins, ref,
                                json_sprintf("@%s", name ? json_string_value(name) : ref + 1));
        }
        json_array_set(refs, i, json_object_get(pins, ref));
    }
}

struct bulk bulk_new(struct conn *conn, const struct job_spec *defaults)
{
    struct bulk bulk = {.conn = conn, .defaults = json_object(), .room = LIMIT_BULK_JOBS};
    struct job_spec shared = *defaults;
    field_clear_given(&shared, JOB_ARGV);
    field_clear_given(&shared, JOB_ARGS);
    field_clear_given(&shared, JOB_BATCH);
    notice_flags = notice_spec_of_job(defaults);
    notice_spec_put_in_job(&(struct notice_spec){0}, &shared);
    fields_write_given(&job_fields, &shared, bulk.defaults);
    json_auto_t *pins = json_object();
    bulk_pin(conn, json_object_get(bulk.defaults, "after"), pins);
    bulk_pin(conn, json_object_get(bulk.defaults, "after_any"), pins);
    return bulk;
}

void bulk_free(struct bulk *bulk)
{
    json_decref(bulk->defaults);
    buffer_free(&bulk->defaults_text);
    buffer_free(&bulk->jobs);
}

static json_t *open_params(const char *name, bool joins)
{
    json_t *params = json_pack("{so sb ss si}", "name", json_bytes(name, strlen(name)), "append",
                               joins || options.append, "client", rpc_client(), "seq", 0);
    if (options.limit)
        json_set_int(params, "limit", options.limit);
    if (options.halt)
        json_set_int(params, options.halt_is_percent ? "halt_percent" : "halt", options.halt);
    if (options.rate)
        field_write(&bulk_table, (size_t)field_find(&bulk_table, "rate"), &options, params);
    fields_write_given(&notice_fields, &notice_flags, params);
    return params;
}

json_t *bulk_open_batch(struct conn *conn, const char *name, bool joins)
{
    return rpc_call(conn, "batch.open", open_params(name, joins), RESEND_CHANGE);
}

/* A daemon that has not been restarted since an upgrade may refuse `feeding`. */
void bulk_open(struct bulk *bulk, const char *name)
{
    json_t *params = open_params(name, bulk->joins);
    json_object_set_new(params, "feeding", json_true());
    AUTO_CALL struct call call = rpc_new("batch.open", params, RESEND_CHANGE);
    rpc_finish(bulk->conn, &call);
    json_auto_t *batch =
        call.result ? json_incref(call.result) : bulk_open_batch(bulk->conn, name, bulk->joins);
    bulk->limit = json_get_int(batch, "limit");
    json_object_set(bulk->defaults, "batch", json_object_get(batch, "name"));
    buffer_free(&bulk->defaults_text);
}

const char *bulk_batch(const struct bulk *bulk)
{
    return json_get_text(bulk->defaults, "batch");
}

bool bulk_add(struct bulk *bulk, const char *job, size_t length)
{
    if (bulk->count == bulk->room || (bulk->count && bulk->jobs.length + length > REQUEST_BYTES))
        return false;
    buffer_append(&bulk->jobs, job, length);
    buffer_append(&bulk->jobs, "", 1);
    bulk->count++;
    return true;
}

/* Leaves the params' JSON object open, for the caller to add to and close. */
static struct call begin_call(struct bulk *bulk)
{
    /* The daemon knows a repeat by its client and seq, so it can be resent to the next daemon. */
    struct call call = rpc_new("job.submit_many", NULL, RESEND_READ);
    if (!bulk->defaults_text.length)
        json_append(&bulk->defaults_text, bulk->defaults);
    buffer_printf(&call.params, "{\"defaults\":%s,\"jobs\":[", bulk->defaults_text.data);
    WORDS_FOREACH (job, &bulk->jobs) {
        buffer_append(&call.params, ",", job != bulk->jobs.data);
        buffer_append(&call.params, job, strlen(job));
    }
    buffer_append(&call.params, "]", 1);
    return call;
}

static void empty_request(struct bulk *bulk)
{
    buffer_clear(&bulk->jobs);
    bulk->count = 0;
}

struct call bulk_submit_call(struct bulk *bulk)
{
    struct call call = begin_call(bulk);
    buffer_printf(&call.params,
                  ",\"block\":%s,\"caller_can_run\":true,\"client\":\"%s\",\"seq\":%lld}",
                  options.block || bulk->blocks ? "true" : "false", rpc_client(), ++bulk->seq);
    return call;
}

bool bulk_check(struct bulk *bulk, size_t *index, struct error *error)
{
    AUTO_CALL struct call call = begin_call(bulk);
    buffer_printf(&call.params, ",\"check\":true}");
    rpc_finish(bulk->conn, &call);
    empty_request(bulk);
    const json_t *data = json_object_get(call.refusal, "data");
    *index = json_has(data, "index") ? (size_t)json_get_int(data, "index") : SIZE_MAX;
    return call.result || rpc_error(&call, error);
}

static void read_spec(const json_t *job, struct job_spec *spec)
{
    struct error error;
    if (!fields_read(job, &(struct field_target){&job_fields, spec}, 1, &error))
        report_die_of(&error);
}

static void run_here(struct bulk *bulk, size_t index, const json_t *result)
{
    const char *text = buffer_text(&bulk->jobs);
    for (size_t i = 0; i < index; i++)
        text += strlen(text) + 1;
    json_auto_t *job = json_loads(text, JSON_ALLOW_NUL, NULL);
    struct job_spec spec = {0}, own = {0};
    read_spec(bulk->defaults, &spec);
    read_spec(job, &own);
    AUTO_BUFFER struct buffer env = {0};
    env_merge(&env, (const struct buffer *const[]){&spec.env, &own.env}, 2);
    fields_overlay(&job_fields, &spec, &own);
    buffer_set(&spec.env, buffer_text(&env), env.length);

    json_auto_t *accepted =
        json_pack("{sO sO}", "id", json_array_get(json_object_get(result, "ids"), index), "run",
                  json_object_get(result, "run"));
    json_decref(caller_runs_job(bulk->conn, &spec, accepted, NULL));
    fields_free(&job_fields, &spec);
    fields_free(&job_fields, &own);
    bulk->gave_up_job = bulk->conn->signal != 0;
    if (bulk->gave_up_job)
        report_die(EXIT_SIGNAL_BASE + bulk->conn->signal,
                   "stopped running job %lld on %s; batch %s took %lld job%s",
                   json_get_int(accepted, "id"), signal_format(bulk->conn->signal).text,
                   bulk_batch(bulk), bulk->taken, report_plural(bulk->taken));
}

static void take_refusal(struct bulk *bulk, const json_t *refusal, size_t taken)
{
    /* Some were taken, so try again: the next request shows whether the daemon has recovered. */
    if (json_text_is(refusal, "reason", "unavailable") && taken > 0)
        return;
    bulk->stopped = true;
    bulk->halted = json_text_is(refusal, "reason", "halted");
    error_set(&bulk->refusal, error_reason_parse(json_get_text(refusal, "reason")), "%s",
              json_get_text(refusal, "message"));
}

const json_t *bulk_take(struct bulk *bulk, const struct call *call)
{
    const json_t *result = call->result, *ids = json_object_get(result, "ids");
    size_t taken = json_array_size(ids);
    bulk->taken += (json_int_t)taken;
    bulk->discarded += json_get_int(result, "discarded");
    bulk->evicted += json_get_int(result, "evicted");
    bulk->existing += json_get_int(result, "existing");
    bulk->shut_down |= json_has(result, "shut_down");
    if (!result)
        bulk->stopped = !rpc_error(call, &bulk->refusal);
    else if (json_has(result, "refusal"))
        take_refusal(bulk, json_object_get(result, "refusal"), taken);
    /* Jobs that the daemon does not take have to be sent again, so offer little more than it
     * took. */
    if (taken < bulk->count || bulk->count == bulk->room)
        bulk->room = taken * 2 + 1 < LIMIT_BULK_JOBS ? taken * 2 + 1 : LIMIT_BULK_JOBS;
    if (taken > 0 && json_has(result, "run"))
        run_here(bulk, taken - 1, result);
    empty_request(bulk);
    return ids;
}

int bulk_report_result(const struct bulk *bulk)
{
    if (bulk->discarded)
        report_warning("%lld of the jobs %s discarded: the pool is %s", bulk->discarded,
                       bulk->discarded == 1 ? "was" : "were",
                       bulk->shut_down ? "shut down" : "full");
    if (bulk->evicted)
        report_warning("%lld older job%s discarded to make room", bulk->evicted,
                       bulk->evicted == 1 ? " was" : "s were");
    if (!bulk->stopped)
        return bulk->shut_down ? EX_TEMPFAIL : 0;
    return bulk->halted ? EXIT_UNSUCCESSFUL : report_exit_code(bulk->refusal.reason);
}
