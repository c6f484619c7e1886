/* job.spec: a job's fields as a submit would give them, to edit it or to submit a copy. */
#include <inttypes.h>

#include "common/json.h"
#include "common/random.h"
#include "daemon/api/connection_uploads.h"
#include "daemon/api/handlers.h"
#include "daemon/api/record.h"
#include "daemon/engine/uploads.h"
#include "daemon/engine/users.h"
#include "daemon/store/batches.h"
#include "daemon/store/edges.h"

struct spec_params {
    uint64_t given;
    int64_t id, copy;
};

static const struct field fields[] = {
    JOB_ID_FIELD(struct spec_params),
    {"copy", FIELD_BOOL, .offset = offsetof(struct spec_params, copy)},
};

/* A copy would run another user's words, and environment, with the caller's rights. */
static bool check_own(const struct call *call, const struct job *job, struct error *error)
{
    return (job->uid == call->uid && !job->run_as.length) ||
           error_set(error, ERROR_DENIED,
                     "job %lld belongs to %s, and a copy would run as you; `poolctl retry` runs it "
                     "again as that user",
                     (long long)job->id,
                     job->run_as.length ? job->run_as.data : users_name(job->uid));
}

static bool copy_upload(const struct call *call, struct job *job, struct error *error)
{
    AUTO_FREE char *name = xasprintf("copy-%" PRIx64, random_number());
    if (!connection_uploads_add(call->connection, name, error) || !uploads_copy(job, name, error))
        return false;
    buffer_set_text(&job->spec.upload, name);
    return true;
}

static void put_place(const struct job *job, json_t *spec)
{
    const struct batch *batch = store_batch(engine->store, job->batch);
    if (batch)
        put(spec, "batch", json_string(batch->name));
    if (job->spec.hold)
        put(spec, "hold", json_true());
    if (job->due_at)
        put(spec, "at", json_time(job->due_at));
}

static json_t *spec_of(struct job *job, bool copy)
{
    static const enum job_field stored_apart[] = {JOB_BATCH, JOB_AFTER, JOB_AFTER_ANY,
                                                  JOB_HOLD,  JOB_DELAY, JOB_AT};
    json_t *spec = json_object();
    for (size_t i = 0; i < COUNT_OF(stored_apart); i++)
        field_clear_given(&job->spec, stored_apart[i]);
    if (!job->spec.priority)
        field_clear_given(&job->spec, JOB_PRIORITY);
    if (copy) {
        field_clear_given(&job->spec, JOB_KEY);
        field_clear_given(&job->spec, JOB_ITEMS);
    }
    field_mark_given(&job->spec, JOB_POOL);
    store_job_load_blobs(engine->store, job);
    fields_write_given(&job_fields, &job->spec, spec);
    record_add_dependencies(job, copy ? ~(1U << EDGE_MET) : ~0U, spec);
    if (!copy)
        put_place(job, spec);
    return spec;
}

bool job_spec_method(struct call *call, const json_t *params, struct error *error)
{
    struct spec_params read = {0};
    AUTO_JOB struct job job = {0};
    if (!PARAMS_READ(params, fields, &read, error) || !params_load_job(call, read.id, &job, error))
        return false;
    if (read.copy && (!check_own(call, &job, error) ||
                      (job.spec.upload.length && !copy_upload(call, &job, error))))
        return false;
    return call_reply(call, json_pack("{ss so}", "state", state_name(job_state(&job)), "spec",
                                      spec_of(&job, read.copy)));
}
