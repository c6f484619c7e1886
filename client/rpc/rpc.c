/* The first connection has to succeed at once. After that, a broken connection or an `unavailable`
 * begins an outage: we pause, longer each time, connect again and resend what is unanswered, until
 * a result comes or $POOLD_RECONNECT has passed. */
#include "client/link/rpc.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "client/link/autostart.h"
#include "client/member.h"
#include "client/report.h"
#include "common/clock.h"
#include "common/process.h"
#include "common/random.h"
#include "common/units.h"

enum {
    PATIENCE_MS = 60000,
    /* systemd keeps a service's socket open through a restart. So one that takes a connection,
     * never answers and then closes is that of a service that has failed. */
    SERVICE_PATIENCE_MS = 2000,
    FIRST_PAUSE_MS = 5,
    LONGEST_PAUSE_MS = 250,
    /* A daemon that restarts by itself must not find that we took its place. */
    AUTOSTART_AFTER_MS = 1000,
    /* A daemon that held a call for so long was serving, although it gave no answer. */
    SERVED_MS = 250,
    SETTLE_MS = 1000,
    TELL_AFTER_MS = 2000,
};

struct call rpc_new(const char *method, json_t *params, enum resend resend)
{
    return (struct call){.method = method, .params = params, .resend = resend};
}

void rpc_free(struct call *call)
{
    json_decref(call->params);
    json_decref(call->result);
    json_decref(call->refusal);
    json_decref(call->progress);
    buffer_free(&call->text);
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

static bool is_systemds(const struct link *link)
{
    return strcmp(link->paths.socket, PATHS_SYSTEM_SOCKET) == 0 && autostart_systemd_runs();
}

/* The manager is the socket's peer until a daemon has taken it over. */
static bool is_user_service(const struct link *link)
{
    struct process peer;
    return link->first_peer > 1 && process_read(link->first_peer, &peer) == 0 &&
           strcmp(peer.name, "systemd") == 0;
}

static int64_t patience(const struct link *link)
{
    const char *text = getenv("POOLD_RECONNECT");
    const bool failed_service =
        link->generation > 0 && !link->served && (is_systemds(link) || is_user_service(link));
    int64_t ms = failed_service ? SERVICE_PATIENCE_MS : PATIENCE_MS;
    struct error error;
    if (text && *text && !duration_parse(text, &ms, &error))
        report_die(EX_USAGE, "POOLD_RECONNECT: %s", error.message);
    return ms;
}

void rpc_connect(struct link *link)
{
    if (link->generation > 0)
        return;
    patience(link); /* A bad value is better refused now than in an outage. */
    int failure = link_connect(link);
    if (failure == 0)
        return;
    if (!link_is_absent(failure))
        report_die(failure == -EACCES || failure == -EPERM ? EX_NOPERM : EX_UNAVAILABLE,
                   "cannot connect to %s: %s", link->paths.socket, strerror(-failure));
    if (!autostart_is_allowed(link))
        report_die(EX_UNAVAILABLE, "no daemon is running at %s%s", link->paths.socket,
                   is_systemds(link) ? "; `systemctl enable --now poold` starts the service, and "
                                       "`journalctl -u poold` says if it has failed"
                                     : "");
    autostart_daemon(link);
}

/* Sets the time of the next try, or returns false if there is to be none. */
static bool outage_extend(struct link *link)
{
    struct outage *outage = &link->outage;
    int64_t now = clock_monotonic_ms();
    if (!outage->began)
        *outage = (struct outage){.began = now, .pause = FIRST_PAUSE_MS};
    else if (outage->pause < LONGEST_PAUSE_MS)
        outage->pause *= 2;
    outage->retry_at = now + outage->pause;
    return link->never_give_up || now - outage->began < patience(link);
}

static const char *where_to_look(const struct link *link)
{
    if (is_systemds(link))
        return "; see `systemctl status poold` and `journalctl -u poold`";
    return is_user_service(link) ? "; see `journalctl --user -u poold`" : "";
}

/* Only to a terminal: elsewhere, stderr may be a job's and must stay as that wrote it. */
static void tell_of_outage(struct link *link)
{
    struct outage *outage = &link->outage;
    if (outage->told || link->never_give_up || outage->retry_at - outage->began < TELL_AFTER_MS)
        return;
    outage->told = true;
    if (isatty(STDERR_FILENO))
        report_note("waiting for the daemon at %s%s", link->paths.socket, where_to_look(link));
}

static void reconnect_later(struct link *link)
{
    if (outage_extend(link)) {
        tell_of_outage(link);
        return;
    }
    if (link->unreported)
        report_note("job %lld has ended here, but its result cannot be reported, so it will be "
                    "recorded as lost; a longer $POOLD_RECONNECT waits on",
                    link->unreported);
    report_die(EX_UNAVAILABLE, "the daemon at %s %s, and was not back within %s%s",
               link->paths.socket, link->daemon_stopped ? "stopped" : "went away",
               duration_format(patience(link)).text, where_to_look(link));
}

static void reconnect(struct link *link)
{
    int failure = link_connect(link);
    if (failure == 0)
        link->daemon_stopped = false;
    else if (link_is_absent(failure) && !link->daemon_stopped && autostart_is_allowed(link) &&
             clock_monotonic_ms() - link->outage.began >= AUTOSTART_AFTER_MS)
        autostart_daemon(link);
    else
        reconnect_later(link);
}

static bool is_open(const struct call *call)
{
    return call->method && !call->answered;
}

static bool is_sent(const struct link *link, const struct call *call)
{
    return is_open(call) && call->generation == link->generation;
}

static void send_unsent(struct link *link, struct call *calls, size_t count)
{
    for (struct call *call = calls; call < calls + count; call++) {
        if (is_open(call) && !is_sent(link, call)) {
            call->id = call->text.length ? link_send_text(link, call->method, &call->text)
                                         : link_send(link, call->method, call->params);
            call->generation = link->generation;
            call->sent_at = clock_monotonic_ms();
        }
    }
}

static void end_outage_if_served(struct link *link, const struct call *call)
{
    if (clock_monotonic_ms() - call->sent_at >= SERVED_MS)
        link->outage.began = 0;
}

/* False if one of the calls that were cut off must not be repeated. */
static bool handle_break(struct link *link, const struct call *calls, size_t count)
{
    bool may_resend = true;
    for (const struct call *call = calls; call < calls + count; call++) {
        if (is_sent(link, call)) {
            end_outage_if_served(link, call);
            may_resend &= call->resend != RESEND_NEVER;
        }
    }
    if (may_resend)
        reconnect_later(link);
    return may_resend;
}

static enum error_reason refusal_reason(const json_t *refusal)
{
    return error_reason_parse(member_text(json_object_get(refusal, "data"), "reason"));
}

/* A refused connection is like a failed one: the first is final, and a later one is an outage. */
static bool may_ask_again(const struct link *link, const struct call *call, const json_t *reply)
{
    return member_has(reply, "id") ? call->resend == RESEND_READ
                                   : link->generation > 1 && call->resend != RESEND_NEVER;
}

static void take_reply(struct link *link, struct call *call, const json_t *reply)
{
    json_t *refusal = json_object_get(reply, "error");
    if (refusal && may_ask_again(link, call, reply) &&
        refusal_reason(refusal) == ERROR_UNAVAILABLE) {
        end_outage_if_served(link, call);
        if (outage_extend(link)) {
            call->generation = 0;
            return;
        }
    }
    call->answered = true;
    call->refusal = json_incref(refusal);
    call->result = json_incref(json_object_get(reply, "result"));
    link->outage = (struct outage){0};
}

static void take_progress(const struct link *link, struct call *calls, size_t count, json_t *params)
{
    for (struct call *call = calls; call < calls + count; call++) {
        if (is_sent(link, call) && member_int(params, "request") == call->id) {
            json_decref(call->progress);
            call->progress = json_incref(params);
        }
    }
}

/* In another store the same ids are other jobs, or none. */
static void check_store(struct link *link, const json_t *info)
{
    json_t *store = json_object_get(info, "store");
    if (store && link->store && !json_equal(store, link->store))
        report_die(EX_UNAVAILABLE, "the daemon came back with another state folder, or a copy, so "
                                   "what became of the jobs is not known");
    if (!link->store)
        link->store = json_incref(store);
}

/* Whether the message answered one of the calls. */
static bool take_message(struct link *link, struct call *calls, size_t count, const json_t *message)
{
    if (member_int(message, "id") == LINK_STORE_REQUEST)
        check_store(link, json_object_get(message, "result"));
    if (member_has(message, "method")) {
        link->daemon_stopped |= member_is(message, "method", "daemon.stopped");
        if (member_is(message, "method", "job.progress"))
            take_progress(link, calls, count, json_object_get(message, "params"));
        if (link->on_event && member_is(message, "method", "event"))
            link->on_event(link, json_object_get(json_object_get(message, "params"), "event"));
        return false;
    }
    for (struct call *call = calls; call < calls + count; call++) {
        /* An error without an id is about the connection, or a line that was too long. */
        if (is_sent(link, call) &&
            (!member_has(message, "id") || member_int(message, "id") == call->id)) {
            take_reply(link, call, message);
            return call->answered;
        }
    }
    return false;
}

static enum link_event advance(struct link *link, struct call *calls, size_t count)
{
    rpc_connect(link);
    for (;;) {
        enum link_event event = link_sleep(link, link->outage.retry_at);
        if (event != LINK_READY)
            return event;
        if (link->fd < 0) {
            reconnect(link);
            continue;
        }
        send_unsent(link, calls, count);
        json_auto_t *message = NULL;
        event = link_receive(link, &message);
        if (event == LINK_BROKEN && handle_break(link, calls, count))
            continue;
        if (event == LINK_READY && link->bystanders && member_has(message, "id"))
            take_message(link, link->bystanders, link->bystander_count, message);
        if (event != LINK_READY || take_message(link, calls, count, message))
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

static enum link_event tell_of_slowness(struct link *link, struct call *calls, size_t count)
{
    enum link_event (*on_slow)(struct link *) = link->on_slow;
    link->on_slow = NULL;
    if (link->fd < 0 || link->bystanders)
        return advance(link, calls, count);
    const size_t answered = count_answered(calls, count);
    link->bystanders = calls;
    link->bystander_count = count;
    const enum link_event event = on_slow(link);
    link->bystanders = NULL;
    const bool has_news = event != LINK_READY || count_answered(calls, count) > answered;
    return has_news ? event : advance(link, calls, count);
}

enum link_event rpc_advance(struct link *link, struct call *calls, size_t count)
{
    const int64_t deadline = link->deadline;
    if (!link->on_slow || link->slow_at >= deadline)
        return advance(link, calls, count);
    link->deadline = link->slow_at;
    const enum link_event event = advance(link, calls, count);
    link->deadline = deadline;
    return event == LINK_DEADLINE ? tell_of_slowness(link, calls, count) : event;
}

void rpc_settle(struct link *link, struct call *calls, size_t count)
{
    if (link->fd < 0)
        return;
    int64_t deadline = link->deadline;
    link->deadline = clock_monotonic_ms() + SETTLE_MS;
    /* Requests begin in order, so this one is answered after all that need not wait. */
    int64_t barrier = link_send(link, "daemon.info", NULL);
    for (bool passed = false; !passed;) {
        json_auto_t *message = NULL;
        if (link_receive(link, &message) != LINK_READY)
            break;
        take_message(link, calls, count, message);
        passed = member_int(message, "id") == barrier;
    }
    link->deadline = deadline;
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
                     member_text(call->refusal, "message"));
}

void rpc_die_of(const struct link *link, enum link_event event)
{
    if (event == LINK_SIGNALLED)
        report_die(EXIT_SIGNAL_BASE + link->signal, "gave up on %s",
                   signal_format(link->signal).text);
    if (event == LINK_NO_READER)
        report_die(EX_IOERR, "stdout was closed");
    if (event == LINK_DEADLINE)
        report_die(EX_UNAVAILABLE, "the daemon at %s did not answer in time", link->paths.socket);
    report_die(EX_UNAVAILABLE, "the daemon went away before it answered: it may or may not have "
                               "carried the request out");
}

void rpc_finish(struct link *link, struct call *call)
{
    enum link_event event = rpc_advance(link, call, 1);
    if (event != LINK_READY)
        rpc_die_of(link, event);
}

json_t *rpc_call(struct link *link, const char *method, json_t *params, enum resend resend)
{
    AUTO_CALL struct call call = rpc_new(method, params, resend);
    rpc_finish(link, &call);
    return json_incref(rpc_result(&call));
}
