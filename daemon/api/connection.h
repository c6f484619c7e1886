/* The clients that are connected, and the bounds on what each user's may hold. transport.c reads
 * and writes their sockets. */
#pragma once

#include <sys/socket.h>

#include "common/descriptors.h"
#include "common/log_files.h"
#include "daemon/engine/lookup.h"
#include "daemon/engine/retention.h"

/* What one user's connections hold. */
struct client_user {
    LIST_ENTRY(client_user) link;
    uid_t uid;
    size_t connections;
    size_t evicted; /* those of them that are closed at the end of this turn */
    size_t bytes;   /* unread requests, waiting calls, unread replies and shared memory */
    size_t parked;  /* the share of waiting calls in that */
};

/* A connection may share memory for each stream of output, and after those for uploads. */
enum { SHARED_UPLOAD = STREAM_COUNT, SHARED_AREAS };

struct connection;

/* Descriptors that go with the last byte of a reply, all or none. They are opened only as that is
 * sent, so a client that does not read holds none in the daemon. */
struct enclosure {
    size_t count; /* 0 if there is no enclosure */
    struct log_name names[DESCRIPTORS_MAX];
    int (*open)(struct connection *connection, struct log_name name); /* negative on failure */
};

struct connection {
    LIST_ENTRY(connection) link;
    TAILQ_ENTRY(connection) touched_link, backlog_link;
    struct client_user *user;
    pid_t pid;
    int64_t job; /* the one that the client runs within, or 0; valid once `job_known` */
    bool job_known;
    struct lookup *lookup;    /* while its user is being looked up */
    char *unidentified;       /* why it may call nothing, or NULL */
    struct retention_pin pin; /* set by job.keep */
    int fd;
    uv_poll_t poll;
    int events;
    struct buffer in, out;
    size_t searched;            /* bytes at the front of `in` with no newline */
    size_t written;             /* bytes at the front of `out` that are sent */
    struct enclosure enclosure; /* the next request is not read until it is sent */
    size_t before_enclosure;    /* unsent bytes ahead of the one that carries it */
    char *shared[SHARED_AREAS]; /* see shared_memory.h */
    struct buffer uploads;      /* the names of those that it has written, as words */
    LIST_HEAD(, call) calls;
    size_t call_bytes;   /* held by its calls */
    size_t backlog;      /* the part of that which stops reading when it grows */
    size_t counted;      /* its part in its user's bytes */
    int holding;         /* calls that must end before the next request is read */
    int durable;         /* replies that wait for a flush; later ones queue behind them */
    int64_t followed_at; /* when it last got output or the end of a wait */
    bool touched, backlogged;
    bool deferred; /* its next request waits while the engine defers changes */
    bool skipping; /* the rest of an oversized line */
    bool at_end;   /* it will send no more */
    bool hung_up;  /* it will read no more */
    bool evicted;  /* it took its user over the limit, and is closed at the end of the turn */
};

/* NULL if its user has too many. All users share `most`. */
struct connection *connection_add(int fd, const struct ucred *peer, size_t most,
                                  struct error *error);
/* Once it has no calls. The caller frees it. */
void connection_remove(struct connection *connection);
/* The others follow by `link`. */
struct connection *connections_first(void);

/* Queues bytes, to be written at the end of the turn. */
void connection_send(struct connection *connection, const char *data, size_t length);
/* Adds an enclosure to the last byte that was queued. */
void connection_enclose(struct connection *connection, const struct enclosure *enclosure);
/* Has it looked at when the turn ends. To be called when its calls or their bytes have changed. */
void connection_touch(struct connection *connection);
struct connection *connections_first_touched(void);
/* It has been looked at. */
void connection_untouch(struct connection *connection);
/* Asks the kernel whether the client has closed. */
bool connection_has_hung_up(const struct connection *connection);
