/* One client: lines in, lines out, and bounds on both. */
#pragma once

#include "daemon/api/server.h"

struct connection {
    LIST_ENTRY(connection) link;
    TAILQ_ENTRY(connection) touched_link, runnable_link;
    struct api *api;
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
    size_t searched; /* bytes at the front of `in` with no newline */
    size_t written;  /* bytes at the front of `out` that are sent */
    LIST_HEAD(, call) calls;
    size_t call_bytes;   /* held by its calls */
    size_t backlog;      /* the part of that which stops reading when it grows */
    size_t counted;      /* its part in its user's bytes */
    int holding;         /* calls that must end before the next request is read */
    int durable;         /* replies that wait for a flush; later ones queue behind them */
    int64_t followed_at; /* when it last got output or the end of a wait */
    bool touched, runnable;
    bool deferred; /* its next request waits while the engine defers changes */
    bool skipping; /* the rest of an oversized line */
    bool at_end;   /* it will send no more */
    bool deaf;     /* it will read no more */
    bool doomed;   /* it took its user over the limit, and is closed at the end of the turn */
};

void connection_open(struct api *api, int fd, struct client_user *user, pid_t pid);
void connection_close(struct connection *connection);
/* Queues bytes, to be written at the end of the turn. */
void connection_send(struct connection *connection, const char *data, size_t length);
/* To be called when its calls or their bytes have changed. */
void connection_touch(struct connection *connection);
/* Asks the kernel whether the client has closed. */
bool connection_has_hung_up(const struct connection *connection);
/* At the end of a turn: writes, closes and sets what to poll for. */
void connections_settle(struct api *api);
