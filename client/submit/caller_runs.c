/* A runner process runs the job and spools its output. We copy the spool to the daemon and to our
 * own output, and forward the daemon's requests to the runner. While the job runs, the daemon may
 * be away for any time: the spool grows, and is sent when it is back. Only then is the result
 * reported. */
#include "client/submit/caller_runs.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "client/io/interrupt.h"
#include "client/io/json.h"
#include "client/io/report.h"
#include "client/rpc/rpc.h"
#include "client/submit/runner.h"
#include "client/submit/sender.h"
#include "common/account.h"
#include "common/env.h"
#include "common/outcome_reason.h"
#include "common/text.h"

enum { CHUNK_BYTES = 256 << 10 };
enum { CALL_APPEND, CALL_ATTEND = CALL_APPEND + STREAM_COUNT, CALL_COUNT };

struct caller {
    struct conn *conn;
    json_int_t id;
    struct log_writer *writer;
    struct runner runner;
    struct call calls[CALL_COUNT];
    struct sender senders[STREAM_COUNT];
    off_t shown[STREAM_COUNT];
    bool signalled;
};

static void make_environment(struct buffer *env, const struct job_spec *spec,
                             const struct account *account, const json_t *ours)
{
    AUTO_BUFFER struct buffer base = {0};
    if (!field_given(spec, JOB_BASE_ENV))
        buffer_append(&base, account->login_env.data, account->login_env.length);
    WORDS_FOREACH (entry, &spec->base_env)
        if (!text_starts_with(entry, "POOLD_WORKER="))
            buffer_append_word(&base, entry);

    AUTO_BUFFER struct buffer top = {0};
    field_bytes_from_json(&job_fields.fields[JOB_ENV], ours, &top, &(struct error){0});
    env_merge(env, (const struct buffer *const[]){&base, &spec->env, &top}, 3);
}

static size_t read_to_send(const struct sender *sender, char *into, size_t size)
{
    const ssize_t length = pread(*(const int *)sender->source, into, size, sender->stored);
    return length > 0 ? (size_t)length : 0;
}

static struct sender sender_of(const struct caller *caller, enum stream stream)
{
    json_t *params = json_pack("{sI ss}", "id", caller->id, "stream", stream_names[stream]);
    return (struct sender){"job.append",
                           "job.share",
                           params,
                           json_incref(params),
                           RESEND_READ,
                           read_to_send,
                           .source = &caller->runner.spool[stream]};
}

static void start_job(struct caller *caller, const struct job_spec *submitted,
                      const json_t *settings)
{
    const char *slot = json_get_text(json_object_get(settings, "env"), "POOLD_SLOT");
    struct job_spec own = *submitted, with_slot = {0};
    const struct job_spec *spec = &own;
    AUTO_BUFFER struct buffer shell = json_to_buffer(json_object_get(settings, "shell"));
    own.shell = shell; /* it may be the pool's */
    job_spec_put_slot(&own, strtoll(slot, NULL, 10), &with_slot);
    struct account account = {0};
    if (!field_given(spec, JOB_BASE_ENV) || *buffer_text(&spec->cwd) != '/')
        account_own(&account);
    AUTO_BUFFER struct buffer words = {0};
    AUTO_BUFFER struct buffer env = {0};
    AUTO_BUFFER struct buffer directory = {0};
    job_spec_words(spec, &words);
    make_environment(&env, spec, &account, json_object_get(settings, "env"));
    job_spec_directory(spec, account.home, &directory);
    account_free(&account);
    const struct tree_command command = {
        .words = &words,
        .env = &env,
        .input = &spec->input,
        .cwd = buffer_text(&directory),
        .cwd_optional = spec->cwd_optional,
        .leftovers = spec->leftovers,
        .umask = (mode_t)spec->umask,
        .merge_output = spec->merge_output,
        .dies_with_parent = true,
        .timeout = json_has(settings, "timeout") ? json_get_ms(settings, "timeout") : UNBOUNDED,
        .kill_grace =
            json_has(settings, "kill_grace") ? json_get_ms(settings, "kill_grace") : UNBOUNDED,
        .max_output =
            json_has(settings, "max_output") ? json_get_int(settings, "max_output") : UNBOUNDED,
    };
    runner_start(&caller->runner, &command, caller->conn->fd);
    for (enum stream stream = 0; stream < STREAM_COUNT; stream++)
        caller->senders[stream] = sender_of(caller, stream);
    fields_free(&job_fields, &with_slot);
}

/* False if the spool has nothing at that offset yet. */
static bool read_spool(const struct caller *caller, enum stream stream, off_t offset,
                       struct buffer *bytes)
{
    ssize_t length = pread(caller->runner.spool[stream], buffer_reserve(bytes, CHUNK_BYTES),
                           CHUNK_BYTES, offset);
    if (length > 0)
        buffer_commit(bytes, (size_t)length);
    return length > 0;
}

static void cancel_on_closed_output(struct caller *caller)
{
    caller->writer->pipe_closed = true;
    caller->conn->watch_stdout = false;
    runner_stop(&caller->runner, ENDING_CANCELLED);
}

/* Only as far as the spool reaches now, so that a job that floods cannot keep us here. */
static void show_output(struct caller *caller, enum stream stream)
{
    struct stat spool;
    if (!caller->writer || fstat(caller->runner.spool[stream], &spool) != 0)
        return;
    while (!caller->writer->failure && caller->shown[stream] < spool.st_size) {
        AUTO_BUFFER struct buffer bytes = {0};
        if (!read_spool(caller, stream, caller->shown[stream], &bytes))
            return;
        caller->shown[stream] += (off_t)bytes.length;
        if (!log_writer_write(caller->writer, stream, bytes.data, bytes.length))
            cancel_on_closed_output(caller);
    }
}

/* Frees the disk space of the output that has been both stored and shown. */
static void release_spool(const struct caller *caller, enum stream stream)
{
    off_t done = caller->senders[stream].stored;
    if (caller->writer && caller->shown[stream] < done)
        done = caller->shown[stream];
    fallocate(caller->runner.spool[stream], FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, done);
}

/* Whether some of the stream is on its way to the daemon. */
static bool send_output(struct caller *caller, enum stream stream)
{
    struct call *call = &caller->calls[CALL_APPEND + stream];
    const bool answered = call->answered;
    const bool sending = sender_advance(&caller->senders[stream], call);
    if (answered)
        release_spool(caller, stream);
    return sending;
}

static struct call attend_call(const struct caller *caller)
{
    return rpc_new("job.attend", json_pack("{sI}", "id", caller->id), RESEND_READ);
}

static void forward_request(struct caller *caller)
{
    struct call *call = &caller->calls[CALL_ATTEND];
    if (!call->answered)
        return;
    json_auto_t *request = json_incref(rpc_result(call));
    rpc_free(call);
    if (json_text_is(request, "action", "signal")) {
        runner_signal(&caller->runner, (int)json_get_int(request, "signal"));
        *call = attend_call(caller);
    } else {
        bool interrupt = json_text_is(request, "action", "interrupt");
        runner_stop(&caller->runner, interrupt ? ENDING_INTERRUPTED : ENDING_CANCELLED);
    }
}

static void handle_event(struct caller *caller, enum conn_event event)
{
    if (event == CONN_NO_READER) {
        cancel_on_closed_output(caller);
    } else if (event == CONN_SIGNALLED && caller->signalled) {
        rpc_die_of(caller->conn, event);
    } else if (event == CONN_SIGNALLED) {
        caller->signalled = true;
        runner_stop(&caller->runner, ENDING_CANCELLED);
    }
}

/* While the job runs, nothing that happens to the daemon may make us exit. */
static void set_running(struct caller *caller, bool running)
{
    struct conn *conn = caller->conn;
    conn->wake_fd = running ? caller->runner.channel : -1;
    conn->never_give_up = conn->never_autostart = running;
    conn->unreported = running ? 0 : caller->id;
    conn->watch_stdout = running && caller->writer;
    conn->outage.began = 0;
}

static void serve_job(struct caller *caller)
{
    set_running(caller, true);
    caller->calls[CALL_ATTEND] = attend_call(caller);
    if (caller->conn->signal)
        handle_event(caller, CONN_SIGNALLED);
    for (;;) {
        runner_update(&caller->runner);
        if (caller->runner.ended && caller->conn->never_give_up)
            set_running(caller, false);
        forward_request(caller);
        bool sending = false;
        for (enum stream stream = 0; stream < STREAM_COUNT; stream++) {
            show_output(caller, stream);
            sending |= send_output(caller, stream);
        }
        if (caller->runner.ended && !sending)
            return;
        handle_event(caller, rpc_advance(caller->conn, caller->calls, CALL_COUNT));
    }
}

static json_t *report_params(json_int_t id, const struct outcome *outcome)
{
    if (outcome->ending == ENDING_LOST)
        report_die(EX_UNAVAILABLE, "job %lld is lost: %s", id, outcome->reason);
    json_t *params = json_pack("{sI ss so}", "id", id, "ending", ending_names[outcome->ending],
                               "reason", json_sentence(outcome->reason));
    if (outcome->signal)
        json_set_int(params, "signal", outcome->signal);
    else if (outcome->exit_code >= 0)
        json_set_int(params, "exit_code", outcome->exit_code);
    if (outcome->measured) {
        json_object_set_new(params, "cpu_seconds", json_real((double)outcome->cpu_us / 1e6));
        json_set_int(params, "max_rss_bytes", outcome->max_rss_bytes);
    }
    for (enum stream stream = 0; stream < STREAM_COUNT; stream++) {
        AUTO_FREE char *dropped = xasprintf("%s_dropped", stream_names[stream]);
        AUTO_FREE char *cut_at = xasprintf("%s_cut_at", stream_names[stream]);
        json_set_int(params, dropped, outcome->streams[stream].dropped);
        json_set_int(params, cut_at, outcome->streams[stream].cut_at);
    }
    return params;
}

static json_t *report_outcome(struct caller *caller)
{
    AUTO_CALL struct call call =
        rpc_new("job.report", report_params(caller->id, &caller->runner.outcome), RESEND_READ);
    while (!call.answered)
        handle_event(caller, rpc_advance(caller->conn, &call, 1));
    return json_incref(rpc_result(&call));
}

json_t *caller_runs_job(struct conn *conn, const struct job_spec *spec, const json_t *accepted,
                        struct log_writer *writer)
{
    interrupt_catch();
    struct caller caller = {.conn = conn, .id = json_get_int(accepted, "id"), .writer = writer};
    start_job(&caller, spec, json_object_get(accepted, "run"));
    serve_job(&caller);
    json_t *job = report_outcome(&caller);
    conn->unreported = 0;
    for (size_t i = 0; i < CALL_COUNT; i++)
        rpc_free(&caller.calls[i]);
    for (enum stream stream = 0; stream < STREAM_COUNT; stream++)
        sender_free(&caller.senders[stream]);
    runner_free(&caller.runner);
    return job;
}
