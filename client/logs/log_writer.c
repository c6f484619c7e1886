#include "client/sink.h"

#include <unistd.h>

#include "client/output.h"
#include "client/report.h"

enum { TAGGED_BYTES = 64 << 10, HELD_BYTES = 1 << 20 };

const char *const sink_stream_names[STREAM_COUNT] = {"stdout", "stderr"};

static void put(struct sink *sink, enum stream stream, const char *data, size_t length)
{
    int fd = stream == STREAM_STDOUT ? STDOUT_FILENO : STDERR_FILENO;
    if (stream == STREAM_STDERR && length > 0)
        report_status(NULL);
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
            buffer_clear(&lines);
        }
    }
}

static void end_line(struct sink *sink, enum stream stream)
{
    struct buffer *held = &sink->held[stream];
    if (held->length || sink->mid_line[stream]) {
        buffer_append(held, "\n", 1);
        put_tagged(sink, stream, held->data, held->length);
    }
    buffer_free(held);
}

static void put_whole_lines(struct sink *sink, enum stream stream, const char *data, size_t length)
{
    struct buffer *held = &sink->held[stream];
    const char *newline = memrchr(data, '\n', length);
    size_t whole = newline ? (size_t)(newline + 1 - data) : 0;
    if (whole > 0) {
        buffer_append(held, data, whole);
        put_tagged(sink, stream, held->data, held->length);
        buffer_free(held);
    }
    buffer_append(held, data + whole, length - whole);
    if (held->length > HELD_BYTES)
        end_line(sink, stream);
}

bool sink_write(struct sink *sink, enum stream stream, const char *data, size_t length)
{
    if (!sink->tag)
        put(sink, stream, data, length);
    else if (sink->whole_lines)
        put_whole_lines(sink, stream, data, length);
    else
        put_tagged(sink, stream, data, length);
    return !sink->failure;
}

bool sink_finish(struct sink *sink)
{
    for (enum stream stream = 0; stream < STREAM_COUNT; stream++)
        end_line(sink, stream);
    return !sink->failure;
}
