/* The connection to the daemon: lines of JSON each way, and what may cut a wait for one short. */
#pragma once

#include <jansson.h>
#include <sys/types.h>

#include "common/buffer.h"
#include "common/paths.h"

enum link_event {
    LINK_READY,     /* what was waited for has come */
    LINK_BROKEN,    /* the connection is gone */
    LINK_DEADLINE,  /* `deadline` has passed */
    LINK_SIGNALLED, /* see `signal` */
    LINK_NO_READER, /* stdout was closed at its far end */
    LINK_WOKEN,     /* `wake_fd` is readable */
};

/* A time without service. rpc.c keeps it. */
struct outage {
    int64_t began; /* 0 if there is none */
    int64_t pause, retry_at;
    bool told;
};

/* The request by which each connection asks for the store's identity. */
#define LINK_STORE_REQUEST (-1)

struct link {
    /* For commands to set. */
    int64_t deadline; /* on the monotonic clock */
    int wake_fd;
    bool watch_stdout;
    bool never_autostart;
    bool never_give_up;
    json_int_t unreported; /* a job that we ran, and whose result would be lost if we gave up */
    void (*on_event)(struct link *link, json_t *event); /* see event.subscribe */
    /* The identity of the store whose ids the command holds. It dies if a later daemon has another.
     * With `holds_ids`, the first connection asks for it. */
    json_t *store;
    bool holds_ids;
    /* Called once, if calls are still unanswered at `slow_at`. It may make calls of its own. */
    enum link_event (*on_slow)(struct link *link);
    int64_t slow_at;
    /* Calls that are under way while other code uses the link. Their replies are kept for them. */
    struct call *bystanders;
    size_t bystander_count;

    struct path_options options;
    struct paths paths; /* empty until link_paths() */
    int fd;
    struct buffer in, out;
    size_t scanned;     /* so much of `in` holds no newline */
    int64_t generation; /* counts connections */
    int64_t last_id;
    json_t *keep; /* see link_keep() */
    int signal;
    pid_t first_peer;
    bool served; /* some daemon has sent a message */
    bool daemon_stopped;
    struct outage outage;
};

struct link link_new(struct path_options options);
void link_free(struct link *link);
const struct paths *link_paths(struct link *link);

/* One try. Returns 0 or a negative errno. */
int link_connect(struct link *link);
/* Whether link_connect() failed for want of a daemon. */
bool link_is_absent(int failure);
void link_close(struct link *link);
/* The process that listens on the socket; 0 if we cannot see it. */
pid_t link_peer(const struct link *link);

/* Has retention spare some jobs, on this connection and those after it. Steals the params, which
 * are those of job.keep. */
void link_keep(struct link *link, json_t *params);
/* Queues a request and returns its id. It leaves during link_receive(). */
int64_t link_send(struct link *link, const char *method, json_t *params);
/* The same, with params that are JSON already. */
int64_t link_send_text(struct link *link, const char *method, const struct buffer *params);
/* With LINK_READY, *message is a new reference. */
enum link_event link_receive(struct link *link, json_t **message);
/* LINK_READY once the monotonic clock is at `until`. */
enum link_event link_sleep(struct link *link, int64_t until);
