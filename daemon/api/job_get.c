/* job.get, job.last and job.why */
#include <sys/param.h>

#include "common/json.h"
#include "daemon/api/handlers.h"
#include "daemon/api/record.h"
#include "daemon/engine/job_logs.h"
#include "daemon/engine/users.h"
#include "daemon/engine/why.h"
#include "daemon/store/users.h"

#define TAIL_LINES 5
#define TAIL_BYTES 2048

bool job_get(struct call *call, const json_t *params, struct error *error)
{
    struct get_params {
        uint64_t given;
        int64_t id, env;
    } read = {0};
    static const struct field fields[] = {
        JOB_ID_FIELD(struct get_params),
        {"env", FIELD_BOOL, .offset = offsetof(struct get_params, env)}};
    AUTO_JOB struct job job = {0};
    if (!PARAMS_READ(params, fields, &read, error) || !params_load_job(call, read.id, &job, error))
        return false;
    json_t *record = record_of_job(&job);
    json_object_set_new(record, "attempts", record_of_attempts(&job));
    put(record, "after", json_array());
    put(record, "after_any", json_array());
    record_add_dependencies(&job, ~0U, record);
    json_object_set_new(record, "notices",
                        record_of_notices((struct subject){SUBJECT_JOB, job.id}));
    if (read.env) {
        store_job_load_blobs(engine->store, &job);
        json_object_set_new(record, "base_env",
                            field_to_json(&job_fields, JOB_BASE_ENV, &job.spec));
        json_object_set_new(record, "env", json_env(&job.spec.env));
    }
    return call_reply(call, record);
}

bool job_last(struct call *call, const json_t *params, struct error *error)
{
    const json_int_t id = store_last_job(engine->store, call->uid);
    return fields_read(params, NULL, 0, error) &&
           (id ? call_reply(call, json_pack("{sI}", "id", id))
               : error_set(error, ERROR_NOT_FOUND,
                           "there is no last job: you have submitted none"));
}

/* The last few lines of its stderr, wherever that went. NULL if there are none. */
static json_t *stderr_tail(const struct job *job)
{
    AUTO_JOB_LOG struct job_log log =
        job_log_find(job, job->latest.number,
                     job->spec.merge_output || job->spec.tty ? STREAM_STDOUT : STREAM_STDERR);
    AUTO_BUFFER struct buffer end = {0};
    job_log_read(&log, MAX(job_log_size(&log) - TAIL_BYTES, 0), TAIL_BYTES, &end);
    if (end.length == 0)
        return NULL;
    const char *tail = end.data;
    size_t start = end.length - 1;
    for (int lines = 0; start > 0 && (tail[start - 1] != '\n' || ++lines < TAIL_LINES);)
        start--;
    return json_bytes(tail + start, end.length - start);
}

/* By what sudo, ssh, git, Python and others print when they have nowhere to ask. */
static void advise_terminal(const struct job *job, const json_t *tail, struct buffer *advice)
{
    static const char *const signs[] = {"terminal is required",
                                        "not a terminal",
                                        "not a tty",
                                        "no tty",
                                        "/dev/tty",
                                        "Inappropriate ioctl for device",
                                        "could not read Username",
                                        "EOFError"};
    const char *text = json_string_value(tail);
    bool found = false;
    for (size_t i = 0; text && i < COUNT_OF(signs); i++)
        found = found || strcasestr(text, signs[i]);
    if (found && !job->spec.tty && advice->length)
        buffer_printf(advice, "; if it wanted to prompt, `poolctl again %lld --tty` lets it",
                      (long long)job->id);
}

bool job_why(struct call *call, const json_t *params, struct error *error)
{
    AUTO_JOB struct job job = {0};
    if (!params_read_job(call, params, &job, error))
        return false;
    struct explanation why __attribute__((cleanup(explanation_free))) = {0};
    why_explain(&job, users_scope(call->uid), &why);
    json_t *tail = state_is_retried(job_state(&job)) ? stderr_tail(&job) : NULL;
    advise_terminal(&job, tail, &why.advice);
    json_t *waits_for = why.waits_for.count ? json_array() : NULL;
    for (size_t i = 0; i < why.waits_for.count; i++)
        json_array_append_new(waits_for, record_of_parent(why.waits_for.items[i].parent));
    return call_reply(call,
                      json_pack("{sI ss ss so so ss* so* so* so* so*}", "id", (json_int_t)job.id,
                                "state", state_name(job_state(&job)), "cause", why.cause, "reason",
                                json_sentence(why.reason.data), "advice",
                                json_sentence(why.advice.data), "resource", why.resource,
                                "position", why.position ? json_integer(why.position) : NULL,
                                "waits_for", waits_for, "stderr_tail", tail, "notices",
                                job_spec_has_notices(&job.spec)
                                    ? record_of_notices((struct subject){SUBJECT_JOB, job.id})
                                    : NULL));
}
