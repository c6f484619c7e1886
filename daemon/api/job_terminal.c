/* job.attach and job.send. A worker opens a job's terminal without telling the daemon, so a call
 * that comes just after the start looks for it on a timer. */
#include <errno.h>
#include <stdlib.h>

#include "common/terminal_packet.h"
#include "daemon/api/handlers.h"
#include "daemon/api/record.h"
#include "daemon/engine/audit.h"
#include "daemon/engine/workers.h"

#define LOOK_FIRST 2

struct terminal_params {
    uint64_t given;
    int64_t id, attempt, raw;
    struct buffer text;
};

#define AT(member) .offset = offsetof(struct terminal_params, member)

static const struct field attach_fields[] = {
    JOB_ID_FIELD(struct terminal_params),
    {"attempt", FIELD_INT, AT(attempt), .min = 1},
};
static const struct field send_fields[] = {
    JOB_ID_FIELD(struct terminal_params),
    {"text", FIELD_DATA, AT(text), .max = TERMINAL_KEYS_BYTES - 1, .required = true},
    {"raw", FIELD_BOOL, AT(raw)},
};

struct visitor {
    struct call *call;
    struct terminal_params params;
    bool sends;
};

static int open_terminal(UNUSED struct connection *connection, struct log_name name)
{
    return workers_open_terminal(name.job, name.attempt);
}

static void refuse(const struct visitor *visitor, enum error_reason reason, const char *why)
{
    struct error error;
    error_set(&error, reason, "job %lld %s", (long long)visitor->params.id, why);
    call_fail(visitor->call, &error);
}

static void reply_to_attach(const struct visitor *visitor, const struct job *job, bool is_open)
{
    const struct log_name name = {job->id, .attempt = visitor->params.attempt};
    if (is_open) {
        audit_change(job, visitor->call->uid, "attach", NULL);
        call_enclose(visitor->call, &(struct enclosure){1, {name}, open_terminal});
    }
    call_mark_following(visitor->call);
    call_reply(visitor->call, json_pack("{sI sb so}", "attempt", (json_int_t)name.attempt, "ended",
                                        !is_open, "job", record_of_job(job)));
}

static void type(const struct visitor *visitor, const struct job *job, int terminal)
{
    const struct buffer *text = &visitor->params.text;
    if (!terminal_packet_send(terminal, (struct terminal_packet){.kind = TERMINAL_KEYS}, text->data,
                              text->length)) {
        refuse(visitor, ERROR_REJECTED, "is ending");
        return;
    }
    audit_change(job, visitor->call->uid, "send", NULL);
    call_reply(visitor->call, json_object());
}

/* Ends the call, or leaves it to wait. */
static void look(const struct visitor *visitor, const struct job *job)
{
    const int64_t attempt = visitor->params.attempt;
    const bool runs = job_state(job) == STATE_RUNNING && job->latest.number == attempt;
    const bool over = !runs && (job->latest.number >= attempt || state_is_final(job_state(job)));
    AUTO_CLOSE int terminal =
        runs ? open_terminal(NULL, (struct log_name){job->id, .attempt = attempt}) : -1;
    if (runs && terminal < 0 && errno == EAGAIN)
        refuse(visitor, ERROR_REJECTED, "has too many clients, or too many lines that are unread");
    else if (visitor->sends && !runs)
        refuse(visitor, ERROR_REJECTED, over ? "has ended" : "has not started");
    else if (visitor->sends && terminal >= 0)
        type(visitor, job, terminal);
    else if (!visitor->sends && (terminal >= 0 || over || !job->spec.tty))
        reply_to_attach(visitor, job, terminal >= 0);
    else if (runs)
        call_look_again(visitor->call, LOOK_FIRST);
}

static void on_changed(struct watch *watch, const struct job *job, UNUSED enum job_state from)
{
    look(CALL_OF(watch)->state, job);
}

static void release(void *state)
{
    struct visitor *visitor = state;
    buffer_free(&visitor->params.text);
    free(visitor);
}

static bool visit(struct call *call, const json_t *params, bool sends, struct error *error)
{
    struct visitor *visitor = xcalloc(1, sizeof(*visitor));
    struct terminal_params *read = &visitor->params;
    AUTO_JOB struct job job = {0};
    *visitor = (struct visitor){call, .sends = sends};
    call_own(call, visitor, release);
    if (!(sends ? PARAMS_READ(params, send_fields, read, error)
                : PARAMS_READ(params, attach_fields, read, error)) ||
        !params_load_job(call, read->id, &job, error))
        return false;
    if (!job.spec.tty)
        return error_set(error, ERROR_INVALID, SENTENCE_NO_TERMINAL, (long long)job.id,
                         (long long)job.id);
    if (!read->attempt)
        read->attempt = job.latest.number + (job_state(&job) < STATE_RUNNING);
    buffer_append(&read->text, "\r", sends && !read->raw);
    if (!call_park(call, PARKED_WAITING, CALL_LOOKING_BYTES + read->text.length, error))
        return false;
    call_watch(call, job.id, on_changed);
    if (!sends && !state_is_final(job_state(&job)))
        call_lend(call, (struct loan){.job = job.id});
    look(visitor, &job);
    return true;
}

bool job_attach(struct call *call, const json_t *params, struct error *error)
{
    return visit(call, params, false, error);
}

bool job_send(struct call *call, const json_t *params, struct error *error)
{
    return visit(call, params, true, error);
}
