/* job.output. Executors write the log files without telling the daemon, so a follower of a running
 * attempt looks at them on a timer, ever less often while nothing comes. Its end is seen at once.
 */
#include <stdlib.h>

#include "common/json.h"
#include "daemon/api/handlers.h"
#include "daemon/api/record.h"
#include "daemon/engine/job_logs.h"

#define CHUNK_BYTES (256 << 10)
#define TAIL_SEARCH_BYTES (64 << 20)
#define LOOK_FIRST 4

struct output_params {
    uint64_t given;
    int64_t tail, id, attempt, follow;
    int64_t offsets[STREAM_COUNT];
};

enum { PARAM_TAIL };

#define AT(member) offsetof(struct output_params, member)

static const struct field fields[] = {
    [PARAM_TAIL] = {"tail", FIELD_INT, .offset = AT(tail)},
    JOB_ID_FIELD(struct output_params),
    {"attempt", FIELD_INT, AT(attempt), .min = 1},
    {"follow", FIELD_BOOL, .offset = AT(follow)},
    {"stdout_offset", FIELD_INT, AT(offsets[STREAM_STDOUT]), .max = INT64_MAX / 2},
    {"stderr_offset", FIELD_INT, AT(offsets[STREAM_STDERR]), .max = INT64_MAX / 2},
};

static bool read_chunk(const struct job_log *log, int64_t offset, struct buffer *out,
                       struct error *error)
{
    const int cause = job_log_read(log, offset, CHUNK_BYTES, out);
    return !cause ||
           error_set(error, ERROR_UNAVAILABLE, "cannot read the job's output: %s", strerror(cause));
}

static bool read_stream(const struct job *job, const struct output_params *params,
                        enum stream stream, struct buffer *out, struct error *error)
{
    AUTO_JOB_LOG struct job_log log = job_log_find(job, params->attempt, stream);
    return read_chunk(&log, params->offsets[stream], out, error);
}

/* Where the last `lines` lines begin. A newline at the very end does not begin a line. */
static bool find_tail(const struct job_log *log, int64_t lines, int64_t *offset,
                      struct error *error)
{
    const int64_t size = job_log_size(log);
    *offset = lines ? 0 : size;
    for (int64_t end = size - 1; lines > 0 && end > 0;) {
        if (size - end > TAIL_SEARCH_BYTES)
            return error_set(error, ERROR_TOO_LARGE,
                             "tail: those lines are more than the limit of 64 MiB");
        const int64_t start = end > CHUNK_BYTES ? end - CHUNK_BYTES : 0;
        AUTO_BUFFER struct buffer chunk = {0};
        if (!read_chunk(log, start, &chunk, error))
            return false;
        size_t left = chunk.length < (size_t)(end - start) ? chunk.length : (size_t)(end - start);
        for (const char *newline;
             lines > 0 && (newline = memrchr(buffer_text(&chunk), '\n', left));) {
            left = (size_t)(newline - chunk.data);
            *offset = --lines ? 0 : start + (int64_t)left + 1;
        }
        end = start;
    }
    return true;
}

static bool attempt_is_over(const struct job *job, int64_t attempt)
{
    if (attempt > job->latest.number || attempt == 0)
        return state_is_final(job_state(job));
    return attempt < job->latest.number || job_state(job) != STATE_RUNNING;
}

static void put_ending(const struct job *job, int64_t number, json_t *result)
{
    struct attempt past = {0};
    const bool latest = number == job->latest.number && job->latest.started_at;
    if (!latest)
        store_attempt_load(engine->store, job->id, number, &past);
    json_object_set_new(result, "output", record_of_output(latest ? &job->latest : &past));
    json_object_set_new(result, "job", record_of_job(job));
    attempt_clear(&past);
}

/* Null unless both streams have bytes. */
static json_t *last_written(int64_t job, int64_t attempt)
{
    const int64_t out = log_file_written_at((struct log_name){job, attempt, STREAM_STDOUT});
    const int64_t err = log_file_written_at((struct log_name){job, attempt, STREAM_STDERR});
    return out && err ? json_string(err > out ? "stderr" : "stdout") : json_null();
}

static void reply(struct call *call, const struct job *job, const struct buffer *out,
                  const struct buffer *err)
{
    const struct output_params *params = call->state;
    const bool more = out->length == CHUNK_BYTES || err->length == CHUNK_BYTES;
    const bool ended = !more && attempt_is_over(job, params->attempt);
    json_t *result = json_pack("{sI so so sI sI sb sb}", "attempt", (json_int_t)params->attempt,
                               "stdout", json_bytes(buffer_text(out), out->length), "stderr",
                               json_bytes(buffer_text(err), err->length), "stdout_offset",
                               (json_int_t)params->offsets[STREAM_STDOUT] + (json_int_t)out->length,
                               "stderr_offset",
                               (json_int_t)params->offsets[STREAM_STDERR] + (json_int_t)err->length,
                               "more", more, "ended", ended);
    if (field_given(params, PARAM_TAIL))
        json_object_set_new(result, "last_written", last_written(job->id, params->attempt));
    if (ended)
        put_ending(job, params->attempt, result);
    call_mark_following(call);
    call_reply(call, result);
}

/* Ends the call, or leaves it to wait. */
static void look(struct call *call, const struct job *job)
{
    const struct output_params *params = call->state;
    AUTO_BUFFER struct buffer out = {0};
    AUTO_BUFFER struct buffer err = {0};
    struct error error;
    const bool begun = params->attempt > 0 && params->attempt <= job->latest.number;
    if (!call_is_heard(call))
        call_withdraw(call);
    else if (begun && (!read_stream(job, params, STREAM_STDOUT, &out, &error) ||
                       !read_stream(job, params, STREAM_STDERR, &err, &error)))
        call_fail(call, &error);
    else if (!params->follow || out.length || err.length || attempt_is_over(job, params->attempt))
        reply(call, job, &out, &err);
    else if (begun)
        call_look_again(call, LOOK_FIRST);
}

static void on_changed(struct watch *watch, const struct job *job, UNUSED enum job_state from)
{
    look(CALL_OF(watch), job);
}

static bool choose_start(struct output_params *params, const struct job *job, struct error *error)
{
    const int64_t next = job->latest.number + 1;
    if (params->attempt > (params->follow ? next : job->latest.number))
        return error_set(error, ERROR_NOT_FOUND, "job %lld has no attempt %lld", (long long)job->id,
                         (long long)params->attempt);
    if (!params->attempt)
        params->attempt =
            params->follow && job_state(job) < STATE_RUNNING ? next : job->latest.number;
    for (enum stream stream = 0; field_given(params, PARAM_TAIL) && stream < STREAM_COUNT;
         stream++) {
        AUTO_JOB_LOG struct job_log log = job_log_find(job, params->attempt, stream);
        if (!find_tail(&log, params->tail, &params->offsets[stream], error))
            return false;
    }
    return true;
}

bool job_output(struct call *call, const json_t *params, struct error *error)
{
    struct output_params *read = xcalloc(1, sizeof(*read));
    AUTO_JOB struct job job = {0};
    call_own(call, read, free);
    if (!PARAMS_READ(params, fields, read, error) ||
        !params_load_job(call, read->id, &job, error) || !choose_start(read, &job, error) ||
        !call_park(call, PARKED_WAITING, CALL_LOOKING_BYTES, error))
        return false;
    call_watch(call, job.id, on_changed);
    if (read->follow && !state_is_final(job_state(&job)))
        call_lend(call, (struct loan){.job = job.id});
    look(call, &job);
    return true;
}
