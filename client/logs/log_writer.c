#include "client/logs/log_writer.h"

#include <unistd.h>

#include "client/io/output.h"
#include "client/io/report.h"
#include "client/io/terminal.h"

enum { TAGGED_BYTES = 64 << 10, HELD_BYTES = 1 << 20 };

const char *const stream_names[STREAM_COUNT] = {"stdout", "stderr"};

/* The log of a full-screen program must not leave the terminal to it, nor have that answer. */
static int write_harmlessly(struct terminal_modes *modes, const char *data, size_t length)
{
    AUTO_BUFFER struct buffer text = {0};
    terminal_drop_queries(&text, data, length);
    terminal_modes_feed(modes, data, length);
    if (terminal_modes_on_other_screen(modes)) {
        buffer_commit(
            &text, terminal_modes_text(modes, true, buffer_reserve(&text, TERMINAL_MODES_BYTES)));
        *modes = (struct terminal_modes){0};
    }
    return output_write(STDOUT_FILENO, buffer_text(&text), text.length);
}

static void put(struct log_writer *writer, enum stream stream, const char *data, size_t length)
{
    int fd = stream == STREAM_STDOUT ? STDOUT_FILENO : STDERR_FILENO;
    if (stream == STREAM_STDERR && length > 0)
        report_status(NULL);
    if (!writer->failure)
        writer->failure = stream == STREAM_STDOUT && writer->guards_terminal
                              ? -write_harmlessly(&writer->modes, data, length)
                              : -output_write(fd, data, length);
}

static void put_tagged(struct log_writer *writer, enum stream stream, const char *data,
                       size_t length)
{
    AUTO_BUFFER struct buffer lines = {0};
    for (const char *end = data + length; data < end;) {
        const char *newline = memchr(data, '\n', (size_t)(end - data));
        const char *next = newline ? newline + 1 : end;
        if (!writer->mid_line[stream]) {
            buffer_append(&lines, writer->tag, strlen(writer->tag));
            buffer_append(&lines, "\t", 1);
        }
        buffer_append(&lines, data, (size_t)(next - data));
        writer->mid_line[stream] = !newline;
        data = next;
        if (data == end || lines.length >= TAGGED_BYTES) {
            put(writer, stream, lines.data, lines.length);
            buffer_clear(&lines);
        }
    }
}

static void end_line(struct log_writer *writer, enum stream stream)
{
    struct buffer *held = &writer->held[stream];
    if (held->length || writer->mid_line[stream]) {
        buffer_append(held, "\n", 1);
        put_tagged(writer, stream, held->data, held->length);
    }
    buffer_free(held);
}

static void put_whole_lines(struct log_writer *writer, enum stream stream, const char *data,
                            size_t length)
{
    struct buffer *held = &writer->held[stream];
    const char *newline = memrchr(data, '\n', length);
    size_t whole = newline ? (size_t)(newline + 1 - data) : 0;
    if (whole > 0) {
        buffer_append(held, data, whole);
        put_tagged(writer, stream, held->data, held->length);
        buffer_free(held);
    }
    buffer_append(held, data + whole, length - whole);
    if (held->length > HELD_BYTES)
        end_line(writer, stream);
}

bool log_writer_write(struct log_writer *writer, enum stream stream, const char *data,
                      size_t length)
{
    if (!writer->tag)
        put(writer, stream, data, length);
    else if (writer->whole_lines)
        put_whole_lines(writer, stream, data, length);
    else
        put_tagged(writer, stream, data, length);
    return !writer->failure;
}

bool log_writer_finish(struct log_writer *writer)
{
    for (enum stream stream = 0; stream < STREAM_COUNT; stream++)
        end_line(writer, stream);
    return !writer->failure;
}
