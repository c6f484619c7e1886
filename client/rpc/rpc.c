/* The first connection has to succeed at once. After that, a broken connection or an `unavailable`
 * begins an outage: we pause, longer each time, connect again and resend what is unanswered, until
 * a result comes or $POOLD_RECONNECT has passed. */
#include "client/rpc/rpc.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "client/io/json.h"
#include "client/io/report.h"
#include "client/rpc/autostart.h"
#include "common/clock.h"
#include "common/process.h"
#include "common/random.h"
#include "common/units.h"

enum {
    RECONNECT_LIMIT_MS = 60000,
    /* systemd keeps a service's socket open through a restart. So one that takes a connection,
     * never answers and then closes is that of a service that has failed. */
    FAILED_SERVICE_LIMIT_MS = 2000,
    FIRST_PAUSE_MS = 5,
    LONGEST_PAUSE_MS = 250,
    /* A daemon that restarts by itself must not find that we took its place. */
    AUTOSTART_AFTER_MS = 1000,
    /* A daemon that held a call for so long was serving, although it gave no answer. */
    SERVED_MS = 250,
    SETTLE_MS = 1000,
    REPORT_AFTER_MS = 2000,
};

struct call rpc_new(const char *method, json_t *params, enum resend resend)
{
    struct call call = {.method = method, .resend = resend};
    if (params)
        json_append(&call.params, params);
    json_decref(params);
    return call;
}

void rpc_free(struct call *call)
{
    buffer_free(&call->params);
    json_decref(call->result);
    json_decref(call->refusal);
    json_decref(call->progress);
    descriptors_close(&call->descriptors);
    *call = (struct call){0};
}

const char *rpc_client(void)
{
    static char name[40];
    if (*name)
        return name;
    /* Not the pid: containers that share a socket have the same ones. */
    snprintf(name, sizeof name, "%" PRIx64 "-%" PRIx64, (uint64_t)clock_wall_ms(), random_number());
    return name;
}

static bool is_systemds(const struct conn *conn)
{
    return strcmp(conn->paths.socket, PATHS_SYSTEM_SOCKET) == 0 && autostart_systemd_runs();
}

/* The manager is the socket's peer until a daemon has taken it over. */
static bool is_user_service(const struct conn *conn)
{
    struct process peer;
    return conn->first_peer > 1 && process_read(conn->first_peer, &peer) == 0 &&
           strcmp(peer.name, "systemd") == 0;
}

static int64_t reconnect_limit(const struct conn *conn)
{
    const char *text = getenv("POOLD_RECONNECT");
    const bool failed_service =
        conn->generation > 0 && !conn->served && (is_systemds(conn) || is_user_service(conn));
    int64_t ms = failed_service ? FAILED_SERVICE_LIMIT_MS : RECONNECT_LIMIT_MS;
    struct error error;
    if (text && *text && !duration_parse(text, &ms, &error))
        report_die(EX_USAGE, "POOLD_RECONNECT: %s", error.message);
    return ms;
}

void rpc_connect(struct conn *conn)
{
    if (conn->generation > 0)
        return;
    reconnect_limit(conn); /* A bad value is better refused now than in an outage. */
    int failure = conn_connect(conn);
    if (failure == 0)
        return;
    if (!conn_is_absent(failure))
        report_die(failure == -EACCES || failure == -EPERM ? EX_NOPERM : EX_UNAVAILABLE,
                   "cannot connect to %s: %s", conn->paths.socket, strerror(-failure));
    if (!autostart_is_allowed(conn))
        report_die(EX_UNAVAILABLE, "no daemon is running at %s%s", conn->paths.socket,
                   is_systemds(conn) ? "; `systemctl enable --now poold` starts the service, and "
                                       "`journalctl -u poold` says if it has failed"
                                     : "");
    autostart_daemon(conn);
}

/* Sets the time of the next try, or returns false if there is to be none. */
static bool outage_extend(struct conn *conn)
{
    struct outage *outage = &conn->outage;
    int64_t now = clock_monotonic_ms();
    if (!outage->began)
        *outage = (struct outage){.began = now, .pause = FIRST_PAUSE_MS};
    else if (outage->pause < LONGEST_PAUSE_MS)
        outage->pause *= 2;
    outage->retry_at = now + outage->pause;
    return conn->never_give_up || now - outage->began < reconnect_limit(conn);
}

static const char *where_to_look(const struct conn *conn)
{
    if (is_systemds(conn))
        return "; see `systemctl status poold` and `journalctl -u poold`";
    return is_user_service(conn) ? "; see `journalctl --user -u poold`" : "";
}

/* Only to a terminal: elsewhere stderr may carry a job's output, which must stay unchanged. */
static void report_outage(struct conn *conn)
{
    struct outage *outage = &conn->outage;
    if (outage->reported || conn->never_give_up ||
        outage->retry_at - outage->began < REPORT_AFTER_MS)
        return;
    outage->reported = true;
    if (isatty(STDERR_FILENO))
        report_note("waiting for the daemon at %s%s", conn->paths.socket, where_to_look(conn));
}

static void reconnect_later(struct conn *conn)
{
    if (outage_extend(conn)) {
        report_outage(conn);
        return;
    }
    if (conn->unreported)
        report_note("job %lld has ended here, but its result cannot be reported, so it will be "
                    "recorded as lost; a longer $POOLD_RECONNECT waits on",
                    conn->unreported);
    report_die(EX_UNAVAILABLE, "the daemon at %s %s, and was not back within %s%s",
               conn->paths.socket, conn->daemon_stopped ? "stopped" : "went away",
               duration_format(reconnect_limit(conn)).text, where_to_look(conn));
}

static void reconnect(struct conn *conn)
{
    int failure = conn_connect(conn);
    if (failure == 0)
        conn->daemon_stopped = false;
    else if (conn_is_absent(failure) && !conn->daemon_stopped && autostart_is_allowed(conn) &&
             clock_monotonic_ms() - conn->outage.began >= AUTOSTART_AFTER_MS)
        autostart_daemon(conn);
    else
        reconnect_later(conn);
}

static bool is_open(const struct call *call)
{
    return call->method && !call->answered;
}

static bool is_sent(const struct conn *conn, const struct call *call)
{
    return is_open(call) && call->generation == conn->generation;
}

static void send_unsent(struct conn *conn, struct call *calls, size_t count)
{
    for (struct call *call = calls; call < calls + count; call++) {
        if (is_open(call) && !is_sent(conn, call)) {
            call->id = conn_send(conn, call->method, &call->params);
            call->generation = conn->generation;
            call->sent_at = clock_monotonic_ms();
        }
    }
}

static void end_outage_if_served(struct conn *conn, const struct call *call)
{
    if (clock_monotonic_ms() - call->sent_at >= SERVED_MS)
        conn->outage.began = 0;
}

/* False if one of the calls that were cut off must not be repeated. */
static bool handle_break(struct conn *conn, const struct call *calls, size_t count)
{
    bool may_resend = true;
    for (const struct call *call = calls; call < calls + count; call++) {
        if (is_sent(conn, call)) {
            end_outage_if_served(conn, call);
            may_resend &= call->resend != RESEND_NEVER;
        }
    }
    if (may_resend)
        reconnect_later(conn);
    return may_resend;
}

static enum error_reason refusal_reason(const json_t *refusal)
{
    return error_reason_parse(json_get_text(json_object_get(refusal, "data"), "reason"));
}

/* A reply without an id refuses the whole connection. As with a failed connect, that is final the
 * first time, and an outage later. */
static bool may_ask_again(const struct conn *conn, const struct call *call, const json_t *reply)
{
    return json_has(reply, "id") ? call->resend == RESEND_READ
                                 : conn->generation > 1 && call->resend != RESEND_NEVER;
}

static void take_reply(struct conn *conn, struct call *call, const json_t *reply)
{
    json_t *refusal = json_object_get(reply, "error");
    if (refusal && may_ask_again(conn, call, reply) &&
        refusal_reason(refusal) == ERROR_UNAVAILABLE) {
        end_outage_if_served(conn, call);
        if (outage_extend(conn)) {
            call->generation = 0;
            return;
        }
    }
    call->answered = true;
    call->refusal = json_incref(refusal);
    call->result = json_incref(json_object_get(reply, "result"));
    call->descriptors = conn_take_descriptors(conn);
    conn->outage = (struct outage){0};
}

static void take_progress(const struct conn *conn, struct call *calls, size_t count, json_t *params)
{
    for (struct call *call = calls; call < calls + count; call++) {
        if (is_sent(conn, call) && json_get_int(params, "request") == call->id) {
            json_decref(call->progress);
            call->progress = json_incref(params);
        }
    }
}

/* In another store the same ids are other jobs, or none. */
static void check_store(struct conn *conn, const json_t *info)
{
    json_t *store = json_object_get(info, "store");
    if (store && conn->store && !json_equal(store, conn->store))
        report_die(EX_UNAVAILABLE, "the daemon came back with another state folder, or a copy, so "
                                   "what became of the jobs is not known");
    if (!conn->store)
        conn->store = json_incref(store);
}

/* Whether the message answered one of the calls. */
static bool take_message(struct conn *conn, struct call *calls, size_t count, const json_t *message)
{
    if (json_get_int(message, "id") == CONN_STORE_REQUEST)
        check_store(conn, json_object_get(message, "result"));
    if (json_has(message, "method")) {
        conn->daemon_stopped |= json_text_is(message, "method", "daemon.stopped");
        if (json_text_is(message, "method", "job.progress"))
            take_progress(conn, calls, count, json_object_get(message, "params"));
        if (conn->on_event && json_text_is(message, "method", "event"))
            conn->on_event(conn, json_object_get(json_object_get(message, "params"), "event"));
        return false;
    }
    for (struct call *call = calls; call < calls + count; call++) {
        /* An error without an id is about the connection, or a line that was too long. */
        if (is_sent(conn, call) &&
            (!json_has(message, "id") || json_get_int(message, "id") == call->id)) {
            take_reply(conn, call, message);
            return call->answered;
        }
    }
    return false;
}

static enum conn_event advance(struct conn *conn, struct call *calls, size_t count)
{
    rpc_connect(conn);
    for (;;) {
        enum conn_event event = conn_sleep(conn, conn->outage.retry_at);
        if (event != CONN_READY)
            return event;
        if (conn->fd < 0) {
            reconnect(conn);
            continue;
        }
        send_unsent(conn, calls, count);
        json_auto_t *message = NULL;
        event = conn_receive(conn, &message);
        if (event == CONN_BROKEN && handle_break(conn, calls, count))
            continue;
        if (event == CONN_READY && conn->other_calls && json_has(message, "id"))
            take_message(conn, conn->other_calls, conn->other_call_count, message);
        if (event != CONN_READY || take_message(conn, calls, count, message))
            return event;
    }
}

static size_t count_answered(const struct call *calls, size_t count)
{
    size_t answered = 0;
    for (size_t i = 0; i < count; i++)
        answered += calls[i].answered;
    return answered;
}

static enum conn_event run_on_slow(struct conn *conn, struct call *calls, size_t count)
{
    enum conn_event (*on_slow)(struct conn *) = conn->on_slow;
    conn->on_slow = NULL;
    if (conn->fd < 0 || conn->other_calls)
        return advance(conn, calls, count);
    const size_t answered = count_answered(calls, count);
    conn->other_calls = calls;
    conn->other_call_count = count;
    const enum conn_event event = on_slow(conn);
    conn->other_calls = NULL;
    const bool has_news = event != CONN_READY || count_answered(calls, count) > answered;
    return has_news ? event : advance(conn, calls, count);
}

enum conn_event rpc_advance(struct conn *conn, struct call *calls, size_t count)
{
    const int64_t deadline = conn->deadline;
    if (!conn->on_slow || conn->slow_at >= deadline)
        return advance(conn, calls, count);
    conn->deadline = conn->slow_at;
    const enum conn_event event = advance(conn, calls, count);
    conn->deadline = deadline;
    return event == CONN_DEADLINE ? run_on_slow(conn, calls, count) : event;
}

void rpc_settle(struct conn *conn, struct call *calls, size_t count)
{
    if (conn->fd < 0)
        return;
    int64_t deadline = conn->deadline;
    conn->deadline = clock_monotonic_ms() + SETTLE_MS;
    /* Requests begin in order, so this one is answered after all that need not wait. */
    int64_t barrier = conn_send(conn, "daemon.info", NULL);
    for (bool passed = false; !passed;) {
        json_auto_t *message = NULL;
        if (conn_receive(conn, &message) != CONN_READY)
            break;
        take_message(conn, calls, count, message);
        passed = json_get_int(message, "id") == barrier;
    }
    conn->deadline = deadline;
}

json_t *rpc_result(const struct call *call)
{
    if (call->result)
        return call->result;
    struct error error;
    rpc_error(call, &error);
    report_die_of(&error);
}

bool rpc_error(const struct call *call, struct error *error)
{
    return error_set(error, refusal_reason(call->refusal), "%s",
                     json_get_text(call->refusal, "message"));
}

void rpc_die_of(const struct conn *conn, enum conn_event event)
{
    if (event == CONN_SIGNALLED)
        report_die(EXIT_SIGNAL_BASE + conn->signal, "gave up on %s",
                   signal_format(conn->signal).text);
    if (event == CONN_NO_READER)
        report_die(EX_IOERR, "stdout was closed");
    if (event == CONN_DEADLINE)
        report_die(EX_UNAVAILABLE, "the daemon at %s did not answer in time", conn->paths.socket);
    report_die(EX_UNAVAILABLE, "the daemon went away before it answered: it may or may not have "
                               "carried the request out");
}

void rpc_finish(struct conn *conn, struct call *call)
{
    enum conn_event event = rpc_advance(conn, call, 1);
    if (event != CONN_READY)
        rpc_die_of(conn, event);
}

json_t *rpc_call(struct conn *conn, const char *method, json_t *params, enum resend resend)
{
    AUTO_CALL struct call call = rpc_new(method, params, resend);
    rpc_finish(conn, &call);
    return json_incref(rpc_result(&call));
}

json_t *rpc_read(struct conn *conn, const char *method, json_t *params)
{
    return rpc_call(conn, method, params, RESEND_READ);
}

bool rpc_turn_page(json_t *params, const json_t *page)
{
    json_object_set(params, "cursor", json_object_get(page, "cursor"));
    return json_has(page, "cursor");
}

bool rpc_next_page(struct conn *conn, const char *method, json_t *params, json_t **page)
{
    const bool more = !*page || rpc_turn_page(params, *page);
    json_decref(*page);
    *page = more ? rpc_read(conn, method, json_incref(params)) : NULL;
    return more;
}

json_t *rpc_list_all(struct conn *conn, const char *method, const char *key)
{
    json_t *all = json_array();
    json_auto_t *params = json_object();
    for (json_t *page = NULL; rpc_next_page(conn, method, params, &page);)
        json_array_extend(all, json_object_get(page, key));
    return all;
}
