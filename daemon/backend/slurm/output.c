#include "daemon/backend/slurm/output.h"

#include <sys/param.h>
#include <unistd.h>

#include "common/limits.h"
#include "common/log_files.h"
#include "daemon/worker/spool.h"

static struct log_name log_of(const struct intent_header *header, enum stream stream)
{
    return (struct log_name){header->job, header->attempt, stream};
}

void output_resume(struct output_copy *copy, const struct intent_header *header)
{
    for (enum stream stream = 0; stream < STREAM_COUNT; stream++) {
        const int64_t size = log_file_size(log_of(header, stream));

        copy->head[stream] = MIN(size, header->limits[stream]);
    }
}

struct chunk output_next_chunk(const struct output_copy *copy, const struct intent_header *header,
                               const int64_t sizes[STREAM_COUNT], bool final)
{
    struct chunk next = {0};

    for (enum stream stream = 0; stream < STREAM_COUNT; stream++) {
        const int64_t head = copy->head[stream], size = sizes[stream];
        const int64_t room = MIN(size, header->limits[stream]) - head;
        const int64_t tail = MIN(size - head, OUTPUT_TAIL_BYTES);

        /* The stream that is further back goes first, so that a flood does not starve the other. */
        if (copy->closed[stream] || (next.length && next.offset <= head))
            continue;
        if (room > 0)
            next = (struct chunk){stream, head, MIN(room, SPOOL_CHUNK_BYTES), false};
        else if (final && tail > 0)
            next = (struct chunk){stream, size - tail, tail, true};
    }
    return next;
}

static bool append(const struct output_copy *copy, const struct intent_header *header,
                   struct chunk chunk, const char *data)
{
    if (chunk.is_tail ? !state_disk_takes_tails() : state_disk_spare() < chunk.length)
        return false;
    AUTO_CLOSE int log = log_file_open_write(log_of(header, chunk.stream));
    return log >= 0 &&
           pwrite(log, data, (size_t)chunk.length, copy->head[chunk.stream]) == chunk.length;
}

bool output_append(struct output_copy *copy, struct intent_header *header, struct chunk chunk,
                   const char *data)
{
    const bool taken = append(copy, header, chunk, data);

    copy->closed[chunk.stream] = chunk.is_tail;
    if (taken)
        (chunk.is_tail ? copy->tail : copy->head)[chunk.stream] += chunk.length;
    else
        header->limits[chunk.stream] = copy->head[chunk.stream];
    return taken;
}

struct stream_total output_total(const struct output_copy *copy, enum stream stream, int64_t size)
{
    const int64_t kept = copy->head[stream] + copy->tail[stream];

    return size > kept ? (struct stream_total){kept, size - kept, copy->head[stream]}
                       : (struct stream_total){.kept = kept};
}
