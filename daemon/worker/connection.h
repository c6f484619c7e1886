/* How the worker hears from outside: from the daemon, or by a signal. Nothing here blocks. */
#pragma once

#include "daemon/worker/messages.h"
#include "daemon/worker/record.h"

/* On a Slurm node, what takes the place of the socket, the log files and the record. */
struct stand_in {
    /* Called when the `listener` is readable. The request has no buffers. */
    bool (*receive)(struct stand_in *stand_in, struct request *request);
    int (*open_log)(struct stand_in *stand_in, enum stream stream);
    /* Called again after the hook. */
    void (*ended)(struct stand_in *stand_in, const struct outcome *result);
};

struct connection {
    int socket;   /* -1 while there is no daemon */
    int listener; /* watched only while there is no socket */
    bool known;   /* the daemon at the other end started us, or has adopted us */
    struct buffer inbox;
    /* A signalfd for TERM, HUP and INT, as when a shutdown signals every process. The worker then
     * ends its attempt as interrupted, and exits. It is never read, so it stays readable. */
    int termination;
    struct stand_in *stand_in; /* NULL for a local worker */
};

/* The descriptor to poll before connection_receive(). */
int connection_descriptor(const struct connection *connection);
/* Accepts a daemon, or reads from it. True once a whole request has come: its buffers then point
 * into *bytes, which the caller frees. Never reads past one request, so the next still makes the
 * descriptor readable. */
bool connection_receive(struct connection *connection, struct request *request,
                        struct buffer *bytes);
void connection_send(struct connection *connection, enum message_type type,
                     const struct record *record);
/* Answers ADOPT: with HELLO if the record is of that attempt, and else by hanging up. */
bool connection_answer_adopt(struct connection *connection, const struct request *adopt,
                             const struct record *record);
void connection_close(struct connection *connection);
