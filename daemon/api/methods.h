/* The methods of the protocol. docs/protocol.md describes each. */
#pragma once

#include "daemon/api/call.h"

/* Returns false to have the call failed with the error. Otherwise it has replied or parked. */
typedef bool method_handler(struct call *call, const json_t *params, struct error *error);

enum method_nature {
    METHOD_READS,
    METHOD_CONFIRMS, /* changes nothing, but scripts act on its word: it too waits for the flush */
    METHOD_CHANGES,
};

enum method_access {
    FOR_OWNER, /* the default: the daemon's owner, and root */
    FOR_USERS, /* the handler keeps others to their own jobs, batches and schedules */
};

struct method {
    const char *name;
    method_handler *handle;
    enum method_nature nature;
    enum method_access access;
};

const struct method *method_find(const char *name, struct error *error);

/* Reads the parameters of a method that has one table. */
bool params_read(const json_t *params, const struct field *fields, size_t count, void *record,
                 struct error *error);
#define PARAMS_READ(params, fields, record, error)                                                 \
    params_read(params, fields, COUNT_OF(fields), record, error)

/* The row for the `id` of a job. */
#define JOB_ID_FIELD(type)                                                                         \
    {                                                                                              \
        "id", FIELD_INT, offsetof(type, id), .required = true                                      \
    }
/* Loads a job that the caller named. */
bool params_load_job(const struct call *call, int64_t id, struct job *job, struct error *error);
/* For a method whose one parameter is `id`. */
bool params_read_job(const struct call *call, const json_t *params, struct job *job,
                     struct error *error);

method_handler job_submit, job_get, job_list, job_select, job_wait, job_await, job_output;
method_handler job_keep, job_cancel, job_signal, job_append, job_attend, job_report;
method_handler job_submit_many, job_hold, job_release, job_retry, job_set, job_prune, job_why;
method_handler batch_open, batch_get, batch_list;
method_handler pool_list_method, pool_get_method, pool_update_method, pool_reset_method;
method_handler pool_pause_method, pool_resume_method, pool_prestart_method, pool_start_method;
method_handler pool_shutdown_method, pool_wait_method;
method_handler schedule_add_method, schedule_list_method, schedule_get_method, schedule_next_method;
method_handler schedule_remove_method, schedule_pause_method, schedule_resume_method;
method_handler schedule_run_method;
method_handler job_timeline, pool_stats_method, event_subscribe;
method_handler daemon_info, daemon_reload, daemon_stop, daemon_restart;

/* Once a turn: answers each pool.wait whose time has come. */
void pool_waiters_check(struct api *api);
