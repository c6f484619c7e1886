#include "daemon/backend/slurm_output.h"

#include <sys/param.h>
#include <unistd.h>

#include "common/limits.h"
#include "common/log_files.h"

static struct log_name log_of(const struct intent_facts *facts, enum stream stream)
{
    return (struct log_name){facts->job, facts->attempt, stream};
}

void copy_resume(struct copy *copy, const struct intent_facts *facts)
{
    for (enum stream stream = 0; stream < STREAM_COUNT; stream++) {
        const int64_t size = log_file_size(log_of(facts, stream));

        copy->head[stream] = MIN(size, facts->limits[stream]);
    }
}

struct piece copy_next(const struct copy *copy, const struct intent_facts *facts,
                       const int64_t sizes[STREAM_COUNT], bool final)
{
    struct piece next = {0};

    for (enum stream stream = 0; stream < STREAM_COUNT; stream++) {
        const int64_t head = copy->head[stream], size = sizes[stream];
        const int64_t room = MIN(size, facts->limits[stream]) - head;
        const int64_t tail = MIN(size - head, OUTPUT_TAIL_BYTES);

        /* The stream that is further back goes first, so that a flood does not starve the other. */
        if (copy->closed[stream] || (next.length && next.offset <= head))
            continue;
        if (room > 0)
            next = (struct piece){stream, head, MIN(room, PIECE_BYTES), false};
        else if (final && tail > 0)
            next = (struct piece){stream, size - tail, tail, true};
    }
    return next;
}

static bool append(const struct copy *copy, const struct intent_facts *facts, struct piece piece,
                   const char *data)
{
    if (piece.is_tail ? !state_disk_takes_tails() : state_disk_spare() < piece.length)
        return false;
    AUTO_CLOSE int log = log_file_open_write(log_of(facts, piece.stream));
    return log >= 0 &&
           pwrite(log, data, (size_t)piece.length, copy->head[piece.stream]) == piece.length;
}

bool copy_take(struct copy *copy, struct intent_facts *facts, struct piece piece, const char *data)
{
    const bool taken = append(copy, facts, piece, data);

    copy->closed[piece.stream] = piece.is_tail;
    if (taken)
        (piece.is_tail ? copy->tail : copy->head)[piece.stream] += piece.length;
    else
        facts->limits[piece.stream] = copy->head[piece.stream];
    return taken;
}

struct stream_total copy_total(const struct copy *copy, enum stream stream, int64_t size)
{
    const int64_t kept = copy->head[stream] + copy->tail[stream];

    return size > kept ? (struct stream_total){kept, size - kept, copy->head[stream]}
                       : (struct stream_total){.kept = kept};
}
