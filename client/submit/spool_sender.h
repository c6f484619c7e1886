/* Sending one stream of a job that we run from its spool to the daemon. */
#pragma once

#include "client/rpc/rpc.h"
#include "common/outcome.h"

struct spool_sender {
    json_int_t id;
    enum stream stream;
    int spool;

    off_t stored;   /* by the daemon */
    size_t sending; /* bytes in the call that is under way; 0 if it asks for shared memory */
    char *shared;   /* from job.share, or NULL */
    size_t shared_size;
    bool asked; /* for shared memory, since the last bytes were stored */
};

/* Takes the call's answer, if it has one, and makes the next call. False if all is stored. */
bool spool_sender_advance(struct spool_sender *sender, struct call *call);
void spool_sender_free(struct spool_sender *sender);
