#include "common/capture.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "common/fault.h"
#include "common/limits.h"
#include "common/log_files.h"

/* Pipe memory is rationed per user, so only a stream that proves busy gets a wide pipe. */
#define BUSY_STREAM_BYTES (1 << 20)
#define WIDE_PIPE_BYTES (1 << 20)
#define DISK_STEP_MIN 4096
#define DISK_STEP_MAX (16 << 20)

struct capture capture_begin(const struct tree_host *host, enum stream stream, int pipe,
                             int64_t limit)
{
    return (struct capture){
        .host = host, .stream = stream, .pipe = pipe, .log = -1, .limit = limit, .cut = limit <= 0};
}

static void cut_short(struct capture *capture, int failure)
{
    capture->cut = true;
    capture->failure = failure;
}

static char *ring_of(struct capture *capture)
{
    if (!capture->ring)
        capture->ring = xreallocarray(NULL, OUTPUT_TAIL_BYTES, 1);
    return capture->ring;
}

static size_t read_pipe(const struct capture *capture, char *into, size_t length)
{
    ssize_t got = read(capture->pipe, into, length);

    return got > 0 ? (size_t)got : 0;
}

static bool open_log(struct capture *capture)
{
    if (capture->log < 0)
        capture->log = capture->host->open_log(capture->host->context, capture->stream);
    if (capture->log < 0)
        cut_short(capture, -capture->log);
    return capture->log >= 0;
}

/* The disk is checked again after a part of the free space is used, as other jobs write too. */
static bool check_disk(struct capture *capture)
{
    if (capture->head < capture->disk_checked)
        return true;
    int64_t spare = state_disk_spare();
    if (spare < 0) {
        cut_short(capture, ENOSPC);
        return false;
    }
    capture->disk_checked = capture->head + MAX(DISK_STEP_MIN, MIN(spare / 8, DISK_STEP_MAX));
    return true;
}

static bool may_write(struct capture *capture)
{
    if (fault_point("log-write"))
        cut_short(capture, EIO);
    return !capture->cut && check_disk(capture) && open_log(capture);
}

/* The file gets the time of the bytes, by which readers order the two streams. */
void capture_release(struct capture *capture)
{
    const char *held = capture->held;
    const size_t length = (size_t)capture->head;

    capture->held = NULL;
    if (!held || length == 0)
        return;
    capture->head = 0;
    const ssize_t written = may_write(capture) ? write(capture->log, held, length) : 0;
    capture->head = MAX(written, 0);
    capture->excess = (int64_t)length - capture->head;
    if (capture->excess == 0) {
        futimens(capture->log, (struct timespec[]){capture->held_at, capture->held_at});
        return;
    }
    memcpy(ring_of(capture), held + capture->head, (size_t)capture->excess);
    if (!capture->cut)
        cut_short(capture, written < 0 ? errno : ENOSPC);
}

static size_t pump_to_held(struct capture *capture)
{
    const size_t got = read_pipe(capture, capture->held + capture->head,
                                 (size_t)(SHORT_OUTPUT_BYTES - capture->head));
    capture->head += (int64_t)got;
    clock_gettime(CLOCK_REALTIME_COARSE, &capture->held_at);
    return got;
}

/* What a failing splice does not write stays in the pipe, and so reaches the ring. */
static size_t pump_to_file(struct capture *capture)
{
    if (!may_write(capture))
        return 0;
    size_t room = (size_t)(MIN(capture->limit, capture->disk_checked) - capture->head);
    ssize_t moved = splice(capture->pipe, NULL, capture->log, NULL, room, SPLICE_F_NONBLOCK);
    if (moved < 0 && errno != EAGAIN && errno != EINTR)
        cut_short(capture, errno);
    if (moved <= 0)
        return 0;
    capture->head += moved;
    return (size_t)moved;
}

/* The ring is unused before the cut, and serves as the buffer. */
static size_t pump_to_host(struct capture *capture)
{
    const struct tree_host *host = capture->host;
    char *data = ring_of(capture);
    size_t room = (size_t)MIN(capture->limit - capture->head, OUTPUT_TAIL_BYTES);
    size_t got = read_pipe(capture, data, room);
    size_t kept = got ? host->keep(host->context, capture->stream, data, got) : 0;

    capture->head += (int64_t)kept;
    if (kept < got) {
        memmove(data, data + kept, got - kept);
        capture->excess = (int64_t)(got - kept);
        capture->cut = true;
    }
    return got;
}

static size_t pump_to_ring(struct capture *capture)
{
    size_t at = (size_t)(capture->excess % OUTPUT_TAIL_BYTES);
    size_t got = read_pipe(capture, ring_of(capture) + at, OUTPUT_TAIL_BYTES - at);

    capture->excess += (int64_t)got;
    return got;
}

size_t capture_pump(struct capture *capture)
{
    size_t moved = 0;

    if (!capture->begun) {
        capture->begun = true;
        fcntl(capture->pipe, F_SETFL, O_NONBLOCK);
    }
    if (capture->held && capture->head < SHORT_OUTPUT_BYTES)
        return pump_to_held(capture);
    capture_release(capture);
    if (!capture->widened && capture->head + capture->excess >= BUSY_STREAM_BYTES) {
        capture->widened = true;
        fcntl(capture->pipe, F_SETPIPE_SZ, WIDE_PIPE_BYTES);
    }
    if (!capture->cut)
        moved = capture->host->keep ? pump_to_host(capture) : pump_to_file(capture);
    if (capture->cut && moved == 0)
        moved = pump_to_ring(capture);
    capture->cut |= capture->head == capture->limit;
    return moved;
}

static size_t append(struct capture *capture, const char *data, size_t length)
{
    const struct tree_host *host = capture->host;

    if (length == 0)
        return 0;
    if (host->keep)
        return host->keep(host->context, capture->stream, data, length);
    if (!state_disk_takes_tails() || !open_log(capture))
        return 0;
    ssize_t written = write(capture->log, data, length);
    return written > 0 ? (size_t)written : 0;
}

static struct stream_total append_tail(struct capture *capture)
{
    size_t length = (size_t)MIN(capture->excess, OUTPUT_TAIL_BYTES);
    int64_t gap = capture->excess - (int64_t)length;
    size_t oldest = (size_t)(gap % OUTPUT_TAIL_BYTES);
    size_t kept = append(capture, capture->ring + oldest, length - oldest);

    if (kept == length - oldest)
        kept += append(capture, capture->ring, oldest);
    struct stream_total total = {.kept = capture->head + (int64_t)kept,
                                 .dropped = capture->excess - (int64_t)kept};
    if (total.dropped > 0)
        total.cut_at = gap > 0 ? capture->head : total.kept;
    return total;
}

void capture_drain(struct capture *capture)
{
    int waiting = 0;

    if (capture->pipe >= 0)
        ioctl(capture->pipe, FIONREAD, &waiting);
    for (size_t moved = 1; waiting > 0 && moved > 0; waiting -= (int)moved)
        moved = capture_pump(capture);
}

struct stream_total capture_end(struct capture *capture)
{

    struct stream_total total = {.kept = capture->head};
    if (capture->excess > 0)
        total = append_tail(capture);
    close_pointee(&capture->pipe);
    close_pointee(&capture->log);
    free(capture->ring);
    capture->ring = NULL;
    return total;
}
