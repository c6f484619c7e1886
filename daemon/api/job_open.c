/* job.open: an attempt's log files, for the client to read by itself. */
#include "common/log_files.h"
#include "daemon/api/handlers.h"

struct open_params {
    uint64_t given;
    int64_t id, attempt;
};

static const struct field fields[] = {
    JOB_ID_FIELD(struct open_params),
    {"attempt", FIELD_INT, offsetof(struct open_params, attempt), .min = 1, .required = true},
};

static int open_log(UNUSED struct connection *connection, struct log_name name)
{
    return log_file_open_read(name);
}

bool job_open(struct call *call, const json_t *params, struct error *error)
{
    struct open_params read = {0};
    AUTO_JOB struct job job = {0};
    if (!PARAMS_READ(params, fields, &read, error) || !params_load_job(call, read.id, &job, error))
        return false;
    if (read.attempt > job.latest.number)
        return error_set(error, ERROR_NOT_FOUND, "job %lld has no attempt %lld", (long long)job.id,
                         (long long)read.attempt);
    struct enclosure logs = {.open = open_log};
    json_int_t sizes[STREAM_COUNT];
    for (enum stream stream = 0; stream < STREAM_COUNT; stream++) {
        const struct log_name name = {job.id, read.attempt, stream};
        sizes[stream] = log_file_size(name);
        if (sizes[stream] > 0)
            logs.names[logs.count++] = name;
    }
    call_enclose(call, &logs);
    call_mark_following(call);
    return call_reply(
        call, json_pack("{sI sI}", "stdout", sizes[STREAM_STDOUT], "stderr", sizes[STREAM_STDERR]));
}
