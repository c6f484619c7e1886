#include "daemon/api/params.h"

#include "daemon/engine/batches.h"
#include "daemon/engine/users.h"

bool params_read(const json_t *params, const struct field *fields, size_t count, void *record,
                 struct error *error)
{
    const struct field_table table = {fields, count};
    return fields_read(params, &(struct field_target){&table, record}, 1, error);
}

bool params_read_text(const json_t *params, const struct field *field, struct buffer *text,
                      struct error *error)
{
    struct param read = {0};
    const bool good = params_read(params, field, 1, &read, error);
    *text = read.text;
    return good;
}

bool params_load_job(const struct call *call, int64_t id, struct job *job, struct error *error)
{
    return (store_job_load(engine->store, id, job) &&
            (job->uid == call->uid || users_is_owner(call->uid))) ||
           error_set(error, ERROR_NOT_FOUND, "there is no job %lld", (long long)id);
}

bool params_read_job(const struct call *call, const json_t *params, struct job *job,
                     struct error *error)
{
    struct param id = {0};
    return params_read(params, PARAM("id", FIELD_INT, .required = true), 1, &id, error) &&
           params_load_job(call, id.number, job, error);
}

int64_t params_read_batch(const struct call *call, const json_t *params, struct error *error)
{
    AUTO_BUFFER struct buffer name = {0};
    return params_read_text(params, PARAM("batch", FIELD_LABEL, .required = true), &name, error)
               ? batches_require(call->uid, name.data, error)
               : 0;
}
