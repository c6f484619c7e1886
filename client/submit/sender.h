/* Sending bytes to a file of the daemon: a stream of a job that we run, or an upload. */
#pragma once

#include "client/rpc/rpc.h"

struct sender {
    const char *append_method, *share_method;
    json_t *append_params, *share_params; /* those that name the file; released with the sender */
    enum resend resend;
    /* Copies bytes from the offset `stored` on, and returns how many; 0 if there are none now. */
    size_t (*read)(const struct sender *sender, char *into, size_t size);
    const void *source;

    off_t stored;   /* by the daemon */
    size_t sending; /* bytes in the call that is under way; 0 if it asks for shared memory */
    char *shared;   /* from the daemon, or NULL */
    size_t shared_size;
    bool asked; /* for shared memory, since the last bytes were stored */
};

/* Takes the call's answer, if it has one, and makes the next call. False if all is stored. */
bool sender_advance(struct sender *sender, struct call *call);
void sender_free(struct sender *sender);
