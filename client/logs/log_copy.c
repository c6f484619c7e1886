#include "client/logs/log_copy.h"

#include <sys/param.h>
#include <unistd.h>

#include "client/io/interrupt.h"
#include "client/io/json.h"
#include "common/clock.h"

/* The streams take turns in pieces of the size that job.output gives. */
enum { PIECE_BYTES = 256 << 10, TURN_MS = 50 };

struct log_file {
    int fd;
    json_int_t size;
};

/* False unless each stream that has bytes came with its descriptor. */
static bool match_files(const struct call *opened, struct log_file files[STREAM_COUNT])
{
    size_t used = 0;
    for (enum stream stream = 0; stream < STREAM_COUNT; stream++) {
        const json_int_t size = json_get_int(opened->result, stream_names[stream]);
        if (size > 0 && used == opened->descriptors.count)
            return false;
        files[stream] = (struct log_file){size > 0 ? opened->descriptors.fds[used++] : -1, size};
    }
    return true;
}

/* A failure counts as the end: job.output then meets it, and reports it. */
static size_t read_piece(const struct log_file *file, json_int_t offset, char *piece)
{
    if (offset >= file->size)
        return 0;
    const size_t wanted = (size_t)MIN(file->size - offset, PIECE_BYTES);
    const ssize_t length = pread(file->fd, piece, wanted, offset);
    return length > 0 ? (size_t)length : 0;
}

bool log_copy(const struct call *opened, json_int_t offsets[STREAM_COUNT],
              struct log_writer *writer)
{
    struct log_file files[STREAM_COUNT];
    if (!match_files(opened, files))
        return false;
    AUTO_FREE char *piece = xreallocarray(NULL, PIECE_BYTES, 1);
    const int64_t until = clock_monotonic_ms() + TURN_MS;
    do {
        size_t moved = 0;
        for (enum stream stream = 0; stream < STREAM_COUNT; stream++) {
            const size_t length = read_piece(&files[stream], offsets[stream], piece);
            log_writer_write(writer, stream, piece, length);
            offsets[stream] += (json_int_t)length;
            moved += length;
        }
        if (moved == 0 || writer->failure)
            return false;
    } while (clock_monotonic_ms() < until && !interrupt_is_pending());
    return true;
}
