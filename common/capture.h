/* Moves one stream of a job from its pipe to its log, and keeps it within max_output.
 *
 * Bytes go straight to the log until the limit is reached or the log takes no more. From then on
 * they go round a ring, whose contents (the stream's tail) are appended at the end. */
#pragma once

#include "common/tree_options.h"

struct capture {
    const struct tree_host *host;
    enum stream stream;
    int pipe; /* -1 if the stream is not captured */
    int log;  /* -1 until it is opened, and with a host that has `keep` */
    int64_t limit;
    int64_t head;         /* bytes in the log */
    int64_t excess;       /* bytes that went to the ring */
    int64_t disk_checked; /* the log may grow to this size before the disk is looked at again */
    bool begun, widened, cut;
    int failure; /* the errno that cut the stream short of its limit, or 0 */
    char *ring;
    char *held; /* while set, its first SHORT_OUTPUT_BYTES gather here, and there is no file */
    struct timespec held_at;
};

/* Takes over `pipe`. Makes no system call. */
struct capture capture_begin(const struct tree_host *host, enum stream stream, int pipe,
                             int64_t limit);
/* Call when the pipe is readable. Moves a bounded amount, and returns it. */
size_t capture_pump(struct capture *capture);
/* Writes what is held to the log, and holds no more. Harmless if nothing is. */
void capture_release(struct capture *capture);
/* Takes what the pipe holds now, though a writer may remain. */
void capture_drain(struct capture *capture);
/* Appends the tail, and frees all. What is held stays where it is. */
struct stream_total capture_end(struct capture *capture);
