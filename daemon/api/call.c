#include "daemon/api/call.h"

#include <stdlib.h>
#include <sys/param.h>

#include "common/fault.h"
#include "common/json.h"
#include "common/limits.h"
#include "daemon/engine/job_counts.h"
#include "daemon/engine/workers.h"

/* What a call costs besides its state and reply. */
#define CALL_BYTES 256
#define LOOK_LEAST_OFTEN 100

/* Counts the call in or out of its connection, as it now stands. */
static void account(const struct call *call, int sign)
{
    struct connection *connection = call->connection;
    if (!connection)
        return;
    const size_t bytes = sign > 0 ? call->bytes : -call->bytes;
    connection->call_bytes += bytes;
    connection->backlog += call->parking == PARKED_WAITING ? 0 : bytes;
    connection->user->parked +=
        call->parking == PARKED_WAITING || call->parking == PARKED_IN_LINE ? bytes : 0;
    connection->holding += call->parking >= PARKED_READING || call->enclosure.count ? sign : 0;
    connection->durable += !call->parking && call->effect.durable ? sign : 0;
    connection_touch(connection);
}

static void set_weight(struct call *call, enum parking parking, size_t bytes)
{
    account(call, -1);
    call->parking = parking;
    call->bytes = bytes;
    account(call, 1);
}

static void free_timer(uv_handle_t *timer)
{
    free(timer);
}

static void unpark(struct call *call)
{
    if (call->timer)
        uv_close((uv_handle_t *)call->timer, free_timer);
    call->timer = NULL;
    loan_end(&call->loan);
    watch_remove(&call->watch);
    if (call->release)
        call->release(call->state);
    call->release = NULL;
    set_weight(call, PARKED_NOT, CALL_BYTES);
}

void call_withdraw(struct call *call)
{
    unpark(call);
    account(call, -1);
    if (call->connection)
        LIST_REMOVE(call, link);
    json_decref(call->id);
    buffer_free(&call->reply);
    free(call);
}

static void send_reply(struct effect *effect, const struct error *failure)
{
    struct call *call = CONTAINER_OF(effect, struct call, effect);
    if (failure && call->reply.length) {
        buffer_free(&call->reply);
        call_format_error(&call->reply, call->id, 0, failure, NULL);
    }
    set_weight(call, call->parking, CALL_BYTES);
    if (call->connection && call->reply.length) {
        fault_point("before-reply");
        connection_send(call->connection, call->reply.data, call->reply.length);
        if (!failure)
            connection_enclose(call->connection, &call->enclosure);
    }
    call_withdraw(call);
}

struct call *call_new(struct connection *connection, json_t *id, bool durable)
{
    struct call *call = xcalloc(1, sizeof(*call));
    call->effect = (struct effect){.fire = send_reply, .durable = durable};
    call->connection = connection;
    call->uid = connection->user->uid;
    call->id = json_incref(id);
    call->bytes = CALL_BYTES;
    LIST_INSERT_HEAD(&connection->calls, call, link);
    account(call, 1);
    return call;
}

bool call_is_heard(const struct call *call)
{
    return call->id && call->connection && !call->connection->hung_up;
}

static void queue_reply(struct call *call)
{
    unpark(call);
    account(call, -1);
    call->bytes += call->reply.length;
    call->effect.durable |= call->connection && call->connection->durable > 0;
    account(call, 1);
    outbox_add(&call->effect);
}

static void begin_message(struct buffer *out, const json_t *id)
{
    buffer_printf(out, "{\"jsonrpc\":\"2.0\",\"id\":");
    json_append(out, id ? id : json_null());
}

bool call_reply_text(struct call *call, const struct buffer *result)
{
    if (call_is_heard(call)) {
        begin_message(&call->reply, call->id);
        buffer_printf(&call->reply, ",\"result\":");
        buffer_append(&call->reply, result->data, result->length);
        buffer_append(&call->reply, "}\n", 2);
    }
    queue_reply(call);
    return true;
}

bool call_reply(struct call *call, json_t *result)
{
    AUTO_BUFFER struct buffer text = {0};
    if (call_is_heard(call))
        json_append(&text, result);
    json_decref(result);
    return call_reply_text(call, &text);
}

void call_format_error(struct buffer *out, const json_t *id, int code, const struct error *error,
                       json_t *data)
{
    static const int codes[] = {
        [ERROR_INVALID] = -32602, [ERROR_NOT_FOUND] = -32001, [ERROR_REJECTED] = -32002,
        [ERROR_DENIED] = -32003,  [ERROR_TOO_LARGE] = -32004, [ERROR_UNAVAILABLE] = -32005,
        [ERROR_CEILING] = -32003,
    };
    json_t *details = data ? data : json_object();
    json_object_set_new(details, "reason", json_string(error_reason_name(error->reason)));
    json_auto_t *body = json_pack("{si so so}", "code", code ? code : codes[error->reason],
                                  "message", json_sentence(error->message), "data", details);
    begin_message(out, id);
    buffer_printf(out, ",\"error\":");
    json_append(out, body);
    buffer_append(out, "}\n", 2);
}

void call_fail_with(struct call *call, int code, const struct error *error, json_t *data)
{
    if (call_is_heard(call))
        call_format_error(&call->reply, call->id, code, error, data);
    else
        json_decref(data);
    queue_reply(call);
}

void call_fail(struct call *call, const struct error *error)
{
    call_fail_with(call, 0, error, NULL);
}

void call_enclose(struct call *call, const struct enclosure *enclosure)
{
    account(call, -1);
    call->enclosure = *enclosure;
    account(call, 1);
}

void call_notify(const struct call *call, const char *method, json_t *params)
{
    json_auto_t *message =
        json_pack("{ss ss so}", "jsonrpc", "2.0", "method", method, "params", params);
    if (!call->connection || call->connection->out.length)
        return;
    AUTO_BUFFER struct buffer line = {0};
    json_append_line(&line, message);
    connection_send(call->connection, line.data, line.length);
}

void call_own(struct call *call, void *state, void (*release)(void *state))
{
    call->state = state;
    call->release = release;
}

bool call_park(struct call *call, enum parking parking, size_t bytes, struct error *error)
{
    if (parking < PARKED_READING &&
        call->connection->user->parked + call->bytes + bytes > LIMIT_WAITING_BYTES)
        return error_set(error, ERROR_TOO_LARGE,
                         "too many requests are waiting: the limit for one user is %s of them",
                         size_format(LIMIT_WAITING_BYTES).text);
    set_weight(call, parking, call->bytes + bytes);
    return true;
}

void call_watch(struct call *call, int64_t job,
                void (*changed)(struct watch *watch, const struct job *job, enum job_state from))
{
    call->watch = (struct watch){.job = job, .changed = changed};
    watch_add(&call->watch);
}

static void on_timer(uv_timer_t *timer)
{
    struct call *call = timer->data;
    AUTO_JOB struct job job = {0};
    call->interval = MIN(call->interval * 2, LOOK_LEAST_OFTEN);
    if (store_job_load(engine->store, call->watch.job, &job))
        call->watch.changed(&call->watch, &job, job_state(&job));
}

void call_look_again(struct call *call, int64_t first)
{
    if (!call->timer) {
        call->timer = xcalloc(1, sizeof(*call->timer));
        call->timer->data = call;
        call->interval = first;
    }
    timer_start(call->timer, on_timer, call->interval);
}

void call_lend(struct call *call, struct loan loan)
{
    struct connection *connection = call->connection;
    /* Finding the client's job takes a walk through /proc, and that job is not the awaited one. */
    const int64_t others = job_counts->running - (loan.job && workers_of_job(loan.job));
    if (!connection->job_known && others > 0 && !engine->failure) {
        connection->job = workers_job_of_process(connection->pid);
        connection->job_known = true;
    }
    call->loan = loan;
    loan_begin(&call->loan, connection->job);
}

void call_charge(struct call *call, size_t bytes)
{
    set_weight(call, call->parking, call->bytes + bytes);
}

void call_mark_following(const struct call *call)
{
    if (call->connection)
        call->connection->followed_at = engine_now();
}

void calls_fail_parked(const struct error *cause)
{
    struct call *call;
    for (const struct connection *client = connections_first(); client;
         client = LIST_NEXT(client, link))
        LIST_FOREACH (call, &client->calls, link)
            if (call->parking)
                call_fail(call, cause);
}

void calls_withdraw_parked(struct connection *connection)
{
    for (struct call *call = LIST_FIRST(&connection->calls), *next; call; call = next) {
        next = LIST_NEXT(call, link);
        if (call->parking && call->parking != PARKED_CHANGING)
            call_withdraw(call);
    }
}

void calls_detach(struct connection *connection)
{
    while (!LIST_EMPTY(&connection->calls)) {
        struct call *call = LIST_FIRST(&connection->calls);
        account(call, -1);
        LIST_REMOVE(call, link);
        call->connection = NULL;
    }
}
