#include "daemon/api/methods.h"

#include "common/text.h"
#include "daemon/engine/users.h"

static const struct method methods[] = {
    {"job.submit", job_submit, METHOD_CHANGES, FOR_USERS},
    {"job.get", job_get, METHOD_READS, FOR_USERS},
    {"job.list", job_list, METHOD_READS, FOR_USERS},
    {"job.select", job_select, METHOD_READS, FOR_USERS},
    {"job.wait", job_wait, METHOD_CONFIRMS, FOR_USERS},
    {"job.await", job_await, METHOD_CONFIRMS, FOR_USERS},
    {"job.output", job_output, METHOD_CONFIRMS, FOR_USERS},
    {"job.keep", job_keep, METHOD_READS, FOR_USERS},
    {"job.cancel", job_cancel, METHOD_CHANGES, FOR_USERS},
    {"job.signal", job_signal, METHOD_CHANGES, FOR_USERS},
    {"job.submit_many", job_submit_many, METHOD_CHANGES, FOR_USERS},
    {"job.hold", job_hold, METHOD_CHANGES, FOR_USERS},
    {"job.release", job_release, METHOD_CHANGES, FOR_USERS},
    {"job.retry", job_retry, METHOD_CHANGES, FOR_USERS},
    {"job.set", job_set, METHOD_CHANGES, FOR_USERS},
    {"job.prune", job_prune, METHOD_CHANGES, FOR_USERS},
    {"job.why", job_why, METHOD_READS, FOR_USERS},
    {"batch.open", batch_open, METHOD_CHANGES, FOR_USERS},
    {"batch.get", batch_get, METHOD_READS, FOR_USERS},
    {"batch.list", batch_list, METHOD_READS, FOR_USERS},
    {"job.append", job_append, METHOD_READS, FOR_USERS},
    {"job.attend", job_attend, METHOD_CONFIRMS, FOR_USERS},
    {"job.report", job_report, METHOD_CHANGES, FOR_USERS},
    {"pool.list", pool_list_method, METHOD_READS, FOR_USERS},
    {"pool.get", pool_get_method, METHOD_READS, FOR_USERS},
    {"pool.update", pool_update_method, METHOD_CHANGES, FOR_OWNER},
    {"pool.reset", pool_reset_method, METHOD_CHANGES, FOR_OWNER},
    {"pool.pause", pool_pause_method, METHOD_CHANGES, FOR_OWNER},
    {"pool.resume", pool_resume_method, METHOD_CHANGES, FOR_OWNER},
    {"pool.prestart", pool_prestart_method, METHOD_CHANGES, FOR_OWNER},
    {"pool.start", pool_start_method, METHOD_CHANGES, FOR_OWNER},
    {"pool.shutdown", pool_shutdown_method, METHOD_CHANGES, FOR_OWNER},
    {"pool.wait", pool_wait_method, METHOD_CONFIRMS, FOR_USERS},
    {"schedule.add", schedule_add_method, METHOD_CHANGES, FOR_USERS},
    {"schedule.list", schedule_list_method, METHOD_READS, FOR_USERS},
    {"schedule.get", schedule_get_method, METHOD_READS, FOR_USERS},
    {"schedule.next", schedule_next_method, METHOD_READS, FOR_USERS},
    {"schedule.remove", schedule_remove_method, METHOD_CHANGES, FOR_USERS},
    {"schedule.pause", schedule_pause_method, METHOD_CHANGES, FOR_USERS},
    {"schedule.resume", schedule_resume_method, METHOD_CHANGES, FOR_USERS},
    {"schedule.run", schedule_run_method, METHOD_CHANGES, FOR_USERS},
    {"job.timeline", job_timeline, METHOD_READS, FOR_USERS},
    {"pool.stats", pool_stats_method, METHOD_READS, FOR_USERS},
    {"event.subscribe", event_subscribe, METHOD_CONFIRMS, FOR_USERS},
    {"daemon.info", daemon_info, METHOD_READS, FOR_USERS},
    {"daemon.reload", daemon_reload, METHOD_CHANGES, FOR_OWNER},
    {"daemon.stop", daemon_stop, METHOD_READS, FOR_OWNER},
    {"daemon.restart", daemon_restart, METHOD_READS, FOR_OWNER},
};

const struct method *method_find(const char *name, struct error *error)
{
    for (size_t i = 0; i < COUNT_OF(methods); i++)
        if (strcmp(methods[i].name, name) == 0)
            return &methods[i];
    AUTO_BUFFER struct buffer known = {0};
    for (size_t i = 0; i < COUNT_OF(methods); i++)
        buffer_append_word(&known, methods[i].name);
    const char *meant = text_nearest(name, &known);
    if (meant)
        error_set(error, ERROR_INVALID, "unknown method \"%.100s\"; did you mean \"%s\"?", name,
                  meant);
    else
        error_set(error, ERROR_INVALID, "unknown method \"%.100s\"", name);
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
    return (store_job_load(call->engine->store, id, job) &&
            (job->uid == call->uid || users_is_owner(call->engine, call->uid))) ||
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
