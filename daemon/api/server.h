/* The server's own state, for the files of this folder. */
#pragma once

#include "daemon/api/api.h"

/* What one user's connections hold. */
struct client_user {
    LIST_ENTRY(client_user) link;
    uid_t uid;
    size_t connections;
    size_t doomed; /* those of them that are closed at the end of this turn */
    size_t bytes;  /* unread requests, waiting calls and unread replies */
    size_t parked; /* the share of waiting calls in that */
};

struct event_stream;
struct pool_waiter;

struct api {
    struct engine *engine;
    int listener;
    int spare_fd; /* given up for a moment, to refuse a client when descriptors run out */
    uv_poll_t poll;
    uv_timer_t accept_timer, linger_timer;
    uv_idle_t idle;
    int open_handles;
    size_t connection_count, connection_limit;
    int64_t linger_until;
    bool deferring;              /* some connection's next request */
    bool invited, opened_socket; /* see access_adjust_socket() */
    LIST_HEAD(, client_user) users;
    LIST_HEAD(, connection) connections;
    TAILQ_HEAD(, connection) touched;  /* to be written to, or looked at, in this turn */
    TAILQ_HEAD(, connection) runnable; /* with requests that did not fit in their last slice */
    LIST_HEAD(, pool_waiter) pool_waiters;
    LIST_HEAD(, event_stream) event_streams;
};
