/* Runs a short shell script in a child process, so that neither the controller nor the spool can
 * block the daemon. Its descriptor 6 leads to the worker's program. */
#pragma once

#include <uv.h>

#include "common/account.h"

/* Defines NAME_sh, the text of scripts/NAME.sh. */
#define EMBED_SCRIPT(name)                                                                         \
    __asm__(".pushsection .rodata\n" #name "_sh:\n"                                                \
            ".incbin \"daemon/backend/slurm/scripts/" #name ".sh\"\n"                              \
            ".byte 0\n"                                                                            \
            ".popsection");                                                                        \
    extern const char name##_sh[]

struct script;

/* `status` is the exit code, or -1 if the script was killed. `output` has stdout and stderr. */
typedef void script_callback(void *owner, int status, const struct buffer *output);

struct script_options {
    const char *text;               /* a constant: all that varies goes in `words` */
    const struct buffer *words;     /* $1 and so on */
    const struct buffer *run_as;    /* from script_run_as(); NULL for the daemon's own */
    const struct buffer *inputs[2]; /* descriptors 4 and 5; NULL is empty */
    const char *input_file;         /* if set, descriptor 0 is this file of the state folder */
    const char *lock;               /* a file that is share-locked for as long as it lives */
    const char *variable;           /* K=V, besides the daemon's PATH and SLURM_CONF */
    script_callback *callback;
    void *owner;
};

/* Appends the words that make a script run as this account. */
void script_run_as(const struct account *account, struct buffer *run_as);
/* NULL, with errno set, on failure. It is freed after its callback. */
struct script *script_start(uv_loop_t *loop, const struct script_options *options);
/* The script runs on, and no callback follows. */
void script_detach(struct script *script);
/* The output, or words for its lack. */
const char *script_message(const struct buffer *output);
