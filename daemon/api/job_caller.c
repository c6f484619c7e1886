/* The methods for a client that runs a job itself. That is always the job's first attempt. */
#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "common/limits.h"
#include "common/log_files.h"
#include "common/outcome_reason.h"
#include "daemon/api/handlers.h"
#include "daemon/api/record.h"
#include "daemon/api/shared_memory.h"
#include "daemon/engine/callers.h"
#include "daemon/engine/jobs.h"

static bool is_run_by_caller(const struct job *job, struct error *error)
{
    return job->caller_pid ||
           error_set(error, ERROR_INVALID, "job %lld is not being run by its caller",
                     (long long)job->id);
}

static const char *const streams[] = {"stdout", "stderr", NULL};

struct log_params {
    uint64_t given;
    int64_t id, stream;
};

static const struct field log_fields[] = {
    JOB_ID_FIELD(struct log_params),
    {"stream", FIELD_CHOICE, offsetof(struct log_params, stream), .choices = streams,
     .required = true},
};
static const struct field_table log_table = FIELD_TABLE(log_fields);

bool job_share(struct call *call, const json_t *params, struct error *error)
{
    struct log_params read = {0};
    AUTO_JOB struct job job = {0};
    return PARAMS_READ(params, log_fields, &read, error) &&
           params_load_job(call, read.id, &job, error) && is_run_by_caller(&job, error) &&
           shared_memory_reply(call, (size_t)read.stream);
}

static bool append(const struct job *job, enum stream stream, const struct append_params *params,
                   struct part part, struct error *error)
{
    const struct log_name name = {job->id, job->latest.number, stream};
    const int64_t size = log_file_size(name);
    if (params->offset > size)
        return error_set(error, ERROR_INVALID, "offset: the log has only %lld bytes",
                         (long long)size);
    if (params->offset + (int64_t)part.length - OUTPUT_TAIL_BYTES > job->spec.max_output)
        return error_set(error, ERROR_TOO_LARGE, "data: it passes the job's max_output");
    if (state_disk_is_low())
        return error_set(error, ERROR_TOO_LARGE, "data: the disk is nearly full");
    AUTO_CLOSE int fd = log_file_open_write(name);
    const ssize_t written = fd < 0 ? -1 : pwrite(fd, part.data, part.length, params->offset);
    if (written == (ssize_t)part.length)
        return true;
    const int cause = written < 0 ? errno : ENOSPC;
    return error_set(error, ERROR_UNAVAILABLE, "cannot write the job's output: %s",
                     strerror(fd < 0 ? -fd : cause));
}

bool job_append(struct call *call, const json_t *params, struct error *error)
{
    struct append_params read = {0};
    struct log_params log = {0};
    const struct field_target targets[] = {{&append_fields, &read}, {&log_table, &log}};
    struct part part = {0};
    AUTO_JOB struct job job = {0};
    const bool ok =
        fields_read(params, targets, COUNT_OF(targets), error) &&
        shared_memory_find_part(call->connection, (size_t)log.stream, &read, &part, error) &&
        params_load_job(call, log.id, &job, error) && is_run_by_caller(&job, error) &&
        append(&job, (enum stream)log.stream, &read, part, error) &&
        shared_memory_reply_offset(call, &read, part);
    fields_free(&append_fields, &read);
    return ok;
}

static void instruct(struct watch *watch, const struct job *job, UNUSED enum job_state from)
{
    struct call *call = CALL_OF(watch);
    const int signal = callers_take_signal(job->id);
    if (signal)
        call_reply(call, json_pack("{ss si}", "action", "signal", "signal", signal));
    else if (!job->caller_pid)
        call_reply(call, json_pack("{ss}", "action", "none"));
    else if (job->stop)
        call_reply(call, json_pack("{ss}", "action",
                                   job->stop == ENDING_CANCELLED ? "cancel" : "interrupt"));
}

bool job_attend(struct call *call, const json_t *params, struct error *error)
{
    AUTO_JOB struct job job = {0};
    if (!params_read_job(call, params, &job, error))
        return false;
    if (!call_park(call, PARKED_WAITING, sizeof(call->watch), error))
        return false;
    call_watch(call, job.id, instruct);
    instruct(&call->watch, &job, job_state(&job));
    return true;
}

struct report_params {
    uint64_t given;
    int64_t exit_code, signal, max_rss_bytes, id, ending;
    const json_t *cpu_seconds;
    struct buffer reason;
    struct stream_total streams[STREAM_COUNT];
};

enum { REPORT_EXIT_CODE, REPORT_SIGNAL, REPORT_MAX_RSS };

#define AT(member) offsetof(struct report_params, member)

static const struct field report_fields[] = {
    [REPORT_EXIT_CODE] = {"exit_code", FIELD_INT, AT(exit_code), .max = 255},
    [REPORT_SIGNAL] = {"signal", FIELD_SIGNAL, .offset = AT(signal)},
    [REPORT_MAX_RSS] = {"max_rss_bytes", FIELD_INT, .offset = AT(max_rss_bytes)},
    JOB_ID_FIELD(struct report_params),
    {"ending", FIELD_CHOICE, AT(ending), .choices = ending_names},
    {"cpu_seconds", FIELD_JSON, .offset = AT(cpu_seconds)},
    {"reason", FIELD_BYTES, .offset = AT(reason)},
    {"stdout_dropped", FIELD_INT, AT(streams[STREAM_STDOUT].dropped)},
    {"stdout_cut_at", FIELD_INT, AT(streams[STREAM_STDOUT].cut_at)},
    {"stderr_dropped", FIELD_INT, AT(streams[STREAM_STDERR].dropped)},
    {"stderr_cut_at", FIELD_INT, AT(streams[STREAM_STDERR].cut_at)},
};
static const struct field_table report_table = FIELD_TABLE(report_fields);

static bool to_outcome(const struct report_params *report, struct outcome *outcome,
                       struct error *error)
{
    const int statuses = field_given(report, REPORT_EXIT_CODE) + field_given(report, REPORT_SIGNAL);
    const double cpu = json_number_value(report->cpu_seconds);
    if (statuses > 1 || (statuses == 0 && report->ending == ENDING_NATURAL))
        return error_set(error, ERROR_INVALID, "give exit_code or signal, and not both");
    if (report->cpu_seconds && (!json_is_number(report->cpu_seconds) || cpu < 0 || cpu > 1e12))
        return error_set(error, ERROR_INVALID, "cpu_seconds: must be a number of seconds");
    *outcome = (struct outcome){
        .ending = (int32_t)report->ending,
        .exit_code = field_given(report, REPORT_EXIT_CODE) ? (int32_t)report->exit_code : -1,
        .signal = (int32_t)report->signal,
        .measured = report->cpu_seconds && field_given(report, REPORT_MAX_RSS),
        .cpu_us = (int64_t)(cpu * 1e6),
        .max_rss_bytes = report->max_rss_bytes,
    };
    memcpy(outcome->streams, report->streams, sizeof(outcome->streams));
    snprintf(outcome->reason, sizeof(outcome->reason), "%s", buffer_text(&report->reason));
    return true;
}

static bool was_run_by_caller(const struct job *job)
{
    struct attempt first = {0};
    const bool kept = store_attempt_load(engine->store, job->id, 1, &first);
    attempt_clear(&first);
    return kept ? first.slot == 0
                : job->latest.finished_at && job->latest.started_at && !job->latest.slot;
}

bool job_report(struct call *call, const json_t *params, struct error *error)
{
    struct report_params read = {0};
    struct outcome outcome;
    AUTO_JOB struct job job = {0};
    const bool ok = PARAMS_READ(params, report_fields, &read, error) &&
                    to_outcome(&read, &outcome, error) &&
                    params_load_job(call, read.id, &job, error) &&
                    (was_run_by_caller(&job) || is_run_by_caller(&job, error));
    fields_free(&report_table, &read);
    if (ok && job.caller_pid)
        jobs_apply(&job, EVENT_END, &(struct event_details){.outcome = &outcome});
    return ok && call_reply(call, record_of_job(&job));
}
