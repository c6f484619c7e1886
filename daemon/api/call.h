/* One request, from its arrival until its reply is on the way. */
#pragma once

#include <jansson.h>

#include "daemon/api/connection.h"
#include "daemon/engine/context.h"
#include "daemon/engine/loans.h"
#include "daemon/engine/outbox.h"
#include "daemon/engine/watch.h"

/* How a call that is not answered at once waits. */
enum parking {
    PARKED_NOT,
    PARKED_WAITING,  /* for an event; the connection goes on */
    PARKED_IN_LINE,  /* for room in a pool; the connection goes on until many such have gathered */
    PARKED_READING,  /* for its own task; the connection's next request waits */
    PARKED_CHANGING, /* the same, but it is not withdrawn when the client goes */
};

struct call {
    struct effect effect;
    LIST_ENTRY(call) link;
    struct connection *connection; /* NULL once the client has gone */
    uid_t uid;
    json_t *id; /* NULL if no reply is wanted */
    struct buffer reply;
    struct enclosure enclosure;
    size_t bytes;
    enum parking parking;
    struct loan loan;
    struct watch watch; /* see call_watch() */
    uv_timer_t *timer;  /* see call_look_again(); NULL until then */
    int64_t interval;
    void *state;
    void (*release)(void *state);
};

/* With `durable`, its reply waits until all before it is flushed. */
struct call *call_new(struct connection *connection, json_t *id, bool durable);

/* False if its reply would reach nobody, and so need not be made. */
bool call_is_heard(const struct call *call);
/* Each ends the call and releases its state. call_reply() takes the reference, and returns
 * true so that a handler can return it. */
bool call_reply(struct call *call, json_t *result);
bool call_reply_text(struct call *call, const struct buffer *result);
void call_fail(struct call *call, const struct error *error);
/* With a JSON-RPC code of its own, or 0, and more members for `data`, or NULL. */
void call_fail_with(struct call *call, int code, const struct error *error, json_t *data);
void call_format_error(struct buffer *out, const json_t *id, int code, const struct error *error,
                       json_t *data);
/* Has descriptors go with the result that follows. */
void call_enclose(struct call *call, const struct enclosure *enclosure);
/* Sends a notification, unless the client has yet to read earlier ones. Takes the reference. */
void call_notify(const struct call *call, const char *method, json_t *params);

/* Gives the call a handler's state, which `release` undoes when the call ends for any cause. */
void call_own(struct call *call, void *state, void (*release)(void *state));
/* Keeps the call open. It fails if `bytes` more would pass the user's limit on waiting calls. */
bool call_park(struct call *call, enum parking parking, size_t bytes, struct error *error);
/* Has it told of each change of the job, or of every job for 0, until the call ends. */
void call_watch(struct call *call, int64_t job,
                void (*changed)(struct watch *watch, const struct job *job, enum job_state from));
#define CALL_OF(pointer) CONTAINER_OF(pointer, struct call, watch)
/* Tells the watch of its job once more after a while, to look for what happens without the daemon's
 * knowing. The while is `first` milliseconds, and grows each time. */
void call_look_again(struct call *call, int64_t first);
/* Such looks cost time, so a call that makes them counts for more than its memory. */
#define CALL_LOOKING_BYTES 3584
/* Says what a parked call waits for. If it comes from within a job, that lends its place. */
void call_lend(struct call *call, struct loan loan);
/* Counts more memory that a parked call holds. */
void call_charge(struct call *call, size_t bytes);
/* Ends it with no reply. */
void call_withdraw(struct call *call);
/* Notes that the client follows jobs, and so will probably ask for more. */
void call_mark_following(const struct call *call);

void calls_fail_parked(const struct error *cause);
void calls_withdraw_parked(struct connection *connection);
/* Lets the calls that are left go on without their connection. */
void calls_detach(struct connection *connection);
