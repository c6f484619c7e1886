#include "daemon/api/methods.h"

#include "common/text.h"

static const struct method methods[] = {
    {"job.submit", job_submit, METHOD_CHANGES},
    {"job.get", job_get, METHOD_READS},
    {"job.list", job_list, METHOD_READS},
    {"job.select", job_select, METHOD_READS},
    {"job.wait", job_wait, METHOD_CONFIRMS},
    {"job.await", job_await, METHOD_CONFIRMS},
    {"job.output", job_output, METHOD_CONFIRMS},
    {"job.cancel", job_cancel, METHOD_CHANGES},
    {"job.signal", job_signal, METHOD_CHANGES},
    {"job.submit_many", job_submit_many, METHOD_CHANGES},
    {"job.hold", job_hold, METHOD_CHANGES},
    {"job.release", job_release, METHOD_CHANGES},
    {"job.retry", job_retry, METHOD_CHANGES},
    {"job.set", job_set, METHOD_CHANGES},
    {"job.prune", job_prune, METHOD_CHANGES},
    {"job.why", job_why, METHOD_READS},
    {"batch.open", batch_open, METHOD_CHANGES},
    {"batch.get", batch_get, METHOD_READS},
    {"batch.list", batch_list, METHOD_READS},
    {"job.append", job_append, METHOD_READS},
    {"job.attend", job_attend, METHOD_CONFIRMS},
    {"job.report", job_report, METHOD_CHANGES},
    {"pool.list", pool_list_method, METHOD_READS},
    {"pool.get", pool_get_method, METHOD_READS},
    {"pool.update", pool_update_method, METHOD_CHANGES},
    {"pool.reset", pool_reset_method, METHOD_CHANGES},
    {"pool.pause", pool_pause_method, METHOD_CHANGES},
    {"pool.resume", pool_resume_method, METHOD_CHANGES},
    {"pool.prestart", pool_prestart_method, METHOD_CHANGES},
    {"pool.start", pool_start_method, METHOD_CHANGES},
    {"pool.shutdown", pool_shutdown_method, METHOD_CHANGES},
    {"pool.wait", pool_wait_method, METHOD_CONFIRMS},
    {"daemon.info", daemon_info, METHOD_READS},
    {"daemon.reload", daemon_reload, METHOD_CHANGES},
    {"daemon.stop", daemon_stop, METHOD_READS},
    {"daemon.restart", daemon_restart, METHOD_READS},
};

const struct method *method_find(const char *name, struct error *error)
{
    for (size_t i = 0; i < COUNT_OF(methods); i++)
        if (strcmp(methods[i].name, name) == 0)
            return &methods[i];
    error_set(error, ERROR_INVALID, "unknown method \"%.100s\"", name);
    for (size_t i = 0; i < COUNT_OF(methods); i++)
        if (text_distance(methods[i].name, name) <= 1)
            error_set(error, ERROR_INVALID, "unknown method \"%.100s\"; did you mean \"%s\"?", name,
                      methods[i].name);
    return NULL;
}

bool params_read(const json_t *params, const struct field *fields, size_t count, void *record,
                 struct error *error)
{
    const struct field_table table = {fields, count};
    return fields_read(params, &(struct field_target){&table, record}, 1, error);
}

bool params_load_job(const struct call *call, int64_t id, struct job *job, struct error *error)
{
    return store_job_load(call->engine->store, id, job) ||
           error_set(error, ERROR_NOT_FOUND, "there is no job %lld", (long long)id);
}

bool params_read_job(const struct call *call, const json_t *params, struct job *job,
                     struct error *error)
{
    struct id_params {
        uint64_t given;
        int64_t id;
    } read = {0};
    static const struct field fields[] = {JOB_ID_FIELD(struct id_params)};
    return PARAMS_READ(params, fields, &read, error) && params_load_job(call, read.id, job, error);
}
