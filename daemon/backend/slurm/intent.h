/* What the daemon must remember of a job in Slurm: the file slurm/SERIAL in the state folder.
 * It is flushed before sbatch runs, and locked by the scripts that submit, which can outlive us. */
#pragma once

#include <stdint.h>
#include <uv.h>

#include "common/buffer.h"
#include "common/outcome.h"
#include "daemon/backend/slurm/script.h"

#define INTENT_FOLDER "slurm"
#define SLURM_JOB_NAME "poold"

struct intent_path {
    char text[96];
};

struct intent {
    struct intent_path path;
    /* The file begins with these very bytes, so any change needs a new `version`. Under `reuse`
     * the attempt and its limits may be those of an earlier one. */
    struct intent_header {
        int64_t version;
        int64_t job, attempt, uid;
        int64_t may_run;      /* 0 until just before sbatch, and again once it is fenced */
        int64_t slurm_id;     /* 0 while unknown */
        int64_t stop_timeout; /* how long the worker may take over a stop */
        int64_t limits[STREAM_COUNT];
        char token[64]; /* Slurm's comment, and the name of the folder */
        /* Version 1 ends here. */
        int64_t reuse;    /* 0 for a single attempt; see batch_job_reuse_mark() */
        int64_t lease;    /* how long an idle worker waits for the daemon */
        int64_t poll;     /* its pool's slurm.poll */
        int64_t in_slurm; /* it may be pending or running, so a discard cancels it */
    } header;
    struct buffer folder; /* one word */
    struct buffer run_as; /* from script_run_as() */
};

struct intent_path intent_path(int64_t serial);
/* These return 0 or a negative errno; EBADMSG for a damaged file. */
int intent_create(int64_t serial, struct intent *intent);
int intent_update(const struct intent *intent);
int intent_load(struct intent_path path, struct intent *intent);
void intent_free(struct intent *intent);
/* Whether a script may still be submitting it. */
bool intent_is_locked(const struct intent *intent);
/* The script that cancels its job, but for the callback. It borrows `words`, which start empty. */
struct script_options intent_cancel_script(const struct intent *intent, struct buffer *words);

void intents_init(uv_loop_t *loop);
/* Removes its folder from the spool and its job from Slurm, trying until that works, and then the
 * intent. */
void intent_discard(int64_t serial);
void intent_discard_others(bool (*keep)(int64_t serial));
/* Removes every intent, and leaves the spool alone. */
void intents_disown(void);
