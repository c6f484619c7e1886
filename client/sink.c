#include "client/sink.h"

#include <unistd.h>

#include "client/output.h"

enum { TAGGED_BYTES = 64 << 10 };

const char *const sink_stream_names[STREAM_COUNT] = {"stdout", "stderr"};

static void put(struct sink *sink, enum stream stream, const char *data, size_t length)
{
    int fd = stream == STREAM_STDOUT ? STDOUT_FILENO : STDERR_FILENO;
    if (!sink->failure)
        sink->failure = -output_write(fd, data, length);
}

static void put_tagged(struct sink *sink, enum stream stream, const char *data, size_t length)
{
    AUTO_BUFFER struct buffer lines = {0};
    for (const char *end = data + length; data < end;) {
        const char *newline = memchr(data, '\n', (size_t)(end - data));
        const char *next = newline ? newline + 1 : end;
        if (!sink->mid_line[stream])
            buffer_printf(&lines, "%s\t", sink->tag);
        buffer_append(&lines, data, (size_t)(next - data));
        sink->mid_line[stream] = !newline;
        data = next;
        if (data == end || lines.length >= TAGGED_BYTES) {
            put(sink, stream, lines.data, lines.length);
            buffer_consume(&lines, lines.length);
        }
    }
}

bool sink_write(struct sink *sink, enum stream stream, const char *data, size_t length)
{
    if (sink->tag)
        put_tagged(sink, stream, data, length);
    else
        put(sink, stream, data, length);
    return !sink->failure;
}

bool sink_finish(struct sink *sink)
{
    for (enum stream stream = 0; stream < STREAM_COUNT; stream++)
        if (sink->mid_line[stream])
            sink_write(sink, stream, "\n", 1);
    return !sink->failure;
}
