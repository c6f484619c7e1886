/* job.get */
#include "common/json.h"
#include "daemon/api/methods.h"
#include "daemon/api/record.h"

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
    json_t *record = record_of_job(call->engine, &job);
    json_object_set_new(record, "attempts", record_of_attempts(call->engine, &job));
    record_add_dependencies(call->engine, &job, record);
    if (read.env) {
        store_job_load_blobs(call->engine->store, &job);
        json_object_set_new(record, "base_env",
                            field_to_json(&job_fields, JOB_BASE_ENV, &job.spec));
        json_object_set_new(record, "env", json_env(&job.spec.env));
    }
    return call_reply(call, record);
}
