/* The connection to the daemon: lines of JSON each way, and what may cut a wait for one short. */
#pragma once

#include <jansson.h>
#include <sys/types.h>

#include "common/buffer.h"
#include "common/descriptors.h"
#include "common/paths.h"

enum conn_event {
    CONN_READY,     /* what was waited for has come */
    CONN_BROKEN,    /* the connection is gone */
    CONN_DEADLINE,  /* `deadline` has passed */
    CONN_SIGNALLED, /* see `signal` */
    CONN_NO_READER, /* stdout was closed at its far end */
    CONN_WOKEN,     /* `wake_fd` is readable */
};

/* A period in which the daemon cannot be reached. rpc.c maintains it. */
struct outage {
    int64_t began; /* 0 if there is none */
    int64_t pause, retry_at;
    bool reported;
};

/* The request by which each connection asks for the store's identity. */
#define CONN_STORE_REQUEST (-1)

struct conn {
    /* For commands to set. */
    int64_t deadline; /* on the monotonic clock */
    int wake_fd;
    bool watch_stdout;
    bool never_autostart;
    bool never_give_up;
    json_int_t unreported; /* a job that we ran, and whose result would be lost if we gave up */
    void (*on_event)(struct conn *conn, json_t *event); /* see event.subscribe */
    /* The identity of the store that the command's job ids belong to. The command exits if a later
     * daemon has another. With `holds_ids`, the first connection asks for it. */
    json_t *store;
    bool holds_ids;
    /* Called once, if calls are still unanswered at `slow_at`. It may make calls of its own. */
    enum conn_event (*on_slow)(struct conn *conn);
    int64_t slow_at;
    /* Calls that are under way while other code uses the connection. Their replies are kept. */
    struct call *other_calls;
    size_t other_call_count;

    struct path_options options;
    struct paths paths; /* empty until conn_paths() */
    int fd;
    struct buffer in, out;
    struct descriptors passed; /* they came with the last byte of `in` */
    size_t scanned;            /* so much of `in` holds no newline */
    int64_t generation;        /* counts connections */
    int64_t last_id;
    json_t *keep; /* see conn_keep() */
    int signal;
    pid_t first_peer;
    bool served; /* some daemon has sent a message */
    bool daemon_stopped;
    struct outage outage;
};

struct conn conn_new(struct path_options options);
void conn_free(struct conn *conn);
const struct paths *conn_paths(struct conn *conn);

/* One try. Returns 0 or a negative errno. */
int conn_connect(struct conn *conn);
/* Whether conn_connect() failed for want of a daemon. */
bool conn_is_absent(int failure);
void conn_close(struct conn *conn);
/* The process that listens on the socket; 0 if we cannot see it. */
pid_t conn_peer(const struct conn *conn);

/* Keeps some jobs from being pruned, on this connection and later ones. Steals the params, which
 * are those of job.keep. */
void conn_keep(struct conn *conn, json_t *params);
/* Queues a request, which conn_receive() sends, and returns its id. `params` is JSON, or NULL. */
int64_t conn_send(struct conn *conn, const char *method, const struct buffer *params);
/* With CONN_READY, *message is a new reference. */
enum conn_event conn_receive(struct conn *conn, json_t **message);
/* Those that came with the message that was received last. The caller closes them. */
struct descriptors conn_take_descriptors(struct conn *conn);
/* CONN_READY once the monotonic clock is at `until`. */
enum conn_event conn_sleep(struct conn *conn, int64_t until);
