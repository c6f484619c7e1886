/* Calls to the daemon, carried across its restarts. Params are always stolen, and may be NULL. */
#pragma once

#include <stdnoreturn.h>

#include "client/rpc/conn.h"

enum resend {
    RESEND_READ,   /* after a broken connection, and while the daemon says `unavailable` */
    RESEND_CHANGE, /* after a broken connection: doing it twice is harmless */
    RESEND_NEVER,
};

struct call {
    const char *method;   /* NULL if there is no call */
    struct buffer params; /* as JSON; empty if there are none */
    enum resend resend;
    int64_t id, generation, sent_at;
    bool answered;
    json_t *result;                 /* NULL if it was refused */
    json_t *refusal;                /* the reply's `error` */
    json_t *progress;               /* the params of its latest job.progress */
    struct descriptors descriptors; /* those that came with its reply */
};

#define AUTO_CALL __attribute__((cleanup(rpc_free)))

struct call rpc_new(const char *method, json_t *params, enum resend resend);
/* Zeroes the call. A late reply is ignored. */
void rpc_free(struct call *call);

/* The `client` by which the daemon knows a request that this process sends again. */
const char *rpc_client(void);

/* Connects if that was never done, starting a daemon where allowed, or dies. */
void rpc_connect(struct conn *conn);
/* Works on all the calls until one more is answered (CONN_READY) or another event comes; it can
 * be called again after any of them. CONN_BROKEN comes only with RESEND_NEVER. Dies if the daemon
 * stays away for too long. */
enum conn_event rpc_advance(struct conn *conn, struct call *calls, size_t count);
/* Waits up to a second for those of the calls that the daemon can answer at once. */
void rpc_settle(struct conn *conn, struct call *calls, size_t count);

/* The result of an answered call, borrowed. Dies if it was refused. */
json_t *rpc_result(const struct call *call);
/* Why a call was refused. Returns false. */
bool rpc_error(const struct call *call, struct error *error);
noreturn void rpc_die_of(const struct conn *conn, enum conn_event event);
/* Waits for the answer, which may be a refusal. Dies of any other event. */
void rpc_finish(struct conn *conn, struct call *call);
/* Makes a call and returns its result, as a new reference. Exits on any failure. */
json_t *rpc_call(struct conn *conn, const char *method, json_t *params, enum resend resend);
/* The same with RESEND_READ. */
json_t *rpc_read(struct conn *conn, const char *method, json_t *params);

/* Points `params` at the page that follows `page`. False if there is none. */
bool rpc_turn_page(json_t *params, const json_t *page);
/* Calls a paged method for the page after *page, which starts as NULL, and puts it in its place.
 * After the last it returns false, and *page is NULL again. `params` is only borrowed. */
bool rpc_next_page(struct conn *conn, const char *method, json_t *params, json_t **page);
/* Calls a method that needs no params, and joins the arrays under `key` of all its pages. */
json_t *rpc_list_all(struct conn *conn, const char *method, const char *key);
