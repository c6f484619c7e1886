/* How one attempt at a job ended. Workers send it across upgrades, so only append to these enums
 * and to struct outcome. A new member needs a row in record_fields (daemon/worker/record.h). */
#pragma once

#include <stdint.h>

enum ending {
    ENDING_NATURAL, /* by its own exit, or by a signal that was not our kill */
    ENDING_NOT_RUN, /* a hook, the directory or exec failed; for exec, exit_code is 126 or 127 */
    ENDING_TIMED_OUT,
    ENDING_CANCELLED,
    ENDING_INTERRUPTED,
    ENDING_LOST,
    ENDING_OVER_MEMORY,
    ENDING_PUT_BACK, /* for lack of memory; it is to run again */
};

/* What becomes of processes that outlive the main one. In the order of the job field's choices. */
enum leftovers { LEFTOVERS_KILL, LEFTOVERS_WAIT, LEFTOVERS_KEEP };

enum stream { STREAM_STDOUT, STREAM_STDERR, STREAM_COUNT };

struct stream_total {
    int64_t kept;    /* bytes in the log; with none there is no file */
    int64_t dropped; /* bytes missing from it */
    int64_t cut_at;  /* the offset where they are missing */
};

#define SHORT_OUTPUT_BYTES 512

struct outcome {
    int32_t ending;      /* enum ending */
    int32_t exit_code;   /* -1 if it does not apply */
    int32_t signal;      /* 0 if it does not apply */
    int32_t measured;    /* whether cpu_us and max_rss_bytes are known */
    int64_t finished_at; /* epoch milliseconds; 0 if unknown */
    int64_t cpu_us, max_rss_bytes;
    struct stream_total streams[STREAM_COUNT];
    char reason[512]; /* a sentence, or empty; may quote any bytes */
    /* If set, this is the whole log of the one stream that has bytes, and it has no file. */
    int64_t output_length;
    char output[SHORT_OUTPUT_BYTES];
    int64_t peak_memory;  /* of all its processes together; 0 if it was not measured */
    int64_t scope_failed; /* it was to have a cgroup, and could get none */
    int64_t left_running; /* some of its processes live on, under LEFTOVERS_KEEP */
};
