/* Runs a short shell script off the loop. All that touches the spool or the controller is an
 * errand, so that neither can block the daemon, and so that root opens no path that a user
 * controls. */
#pragma once

#include <stdbool.h>
#include <uv.h>

#include "common/buffer.h"

struct errand;

/* `status` is the exit code, or -1 if the errand was killed. `output` has stdout and stderr. */
typedef void errand_callback(void *owner, int status, const struct buffer *output);

struct errand_plan {
    const char *script;             /* ours alone: any other text goes in `words` */
    const struct buffer *words;     /* $1 and so on */
    const struct buffer *identity;  /* from errand_identity(); NULL for the daemon's own */
    const struct buffer *inputs[3]; /* descriptors 0, 4 and 5; NULL is empty */
    const char *lock;               /* a file that is share-locked for as long as it lives */
    const char *variable;           /* K=V, besides the daemon's PATH and SLURM_CONF */
    errand_callback *callback;
    void *owner;
};

struct account;

/* Appends the words that make an errand run as this account. */
void errand_identity(const struct account *account, struct buffer *identity);
/* NULL, with errno set, on failure. It is freed after its callback. */
struct errand *errand_start(uv_loop_t *loop, const struct errand_plan *plan);
/* The script runs on, and no callback follows. */
void errand_abandon(struct errand *errand);
/* The output as one line. */
void errand_message(const struct buffer *output, char *message, size_t size);
