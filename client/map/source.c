#include "client/map/source.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include "client/io/report.h"
#include "client/map/options.h"
#include "common/limits.h"

/* A table that comes slowly is judged by the lines that it has after such a pause. */
enum { SAMPLE_PAUSE_MS = 1000 };

static bool is_table(void)
{
    return map_flags->csv || map_flags->header;
}

static bool has_columns(void)
{
    return is_table() || map_flags->colsep.length;
}

static struct source source_new(const char *path, int fd, bool exact)
{
    return (struct source){
        .path = path,
        .lines = {fd, exact, .keeps_blanks = map_flags->csv},
        .sheet = {map_flags->colsep.data, map_flags->csv, map_flags->header,
                  .keeps_empty_rows = exact && !map_flags->csv},
    };
}

struct source source_of_words(char *const *words, size_t count)
{
    struct source source = source_new(NULL, -1, true);
    for (size_t i = 0; i < count; i++)
        rows_add(&source.lines.ready, (long long)i + 1, words[i], strlen(words[i]) + 1);
    if (map_flags->csv && !source.sheet.separator) /* a few words cannot tell it */
        source.sheet.separator = ",";
    source.lines.ended = true;
    return source;
}

struct source source_of_file(const char *path)
{
    const int fd = strcmp(path, "-") == 0 ? STDIN_FILENO : open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        report_die(errno == ENOENT ? EX_NOINPUT : EX_IOERR, "cannot open %s: %s", path,
                   strerror(errno));
    return source_new(path, fd, map_flags->null);
}

static void take_lines(struct source *source)
{
    struct lines *lines = &source->lines;
    if (source->sheet.splitter)
        lines->ended |=
            !sheet_take(&source->sheet, &lines->ready, lines->ended && !lines->fault.code,
                        &source->rows, &lines->fault);
    for (struct row line; !has_columns() && rows_take(&lines->ready, &line);)
        rows_add(&source->rows, line.number, line.words.data, line.words.length);
    if (lines->fault.code && lines->fd != STDIN_FILENO)
        error_prefix(&lines->fault.error,
                     "%s: ", source->path ? source->path : "the words of a source");
}

void source_read(struct source *source)
{
    lines_read(&source->lines);
    take_lines(source);
}

static void read_sample(struct lines *lines)
{
    while (!lines->ended && lines->ready.count < SHEET_SAMPLE_LINES &&
           (lines->ready.count < 2 ||
            poll(&(struct pollfd){.fd = lines->fd, .events = POLLIN}, 1, SAMPLE_PAUSE_MS) > 0))
        lines_read(lines);
}

void source_begin(struct source *source, const struct buffer *command, bool whole)
{
    struct lines *lines = &source->lines;
    source->sheet.command = command;
    if (is_table())
        read_sample(lines);
    if (has_columns() && !lines->fault.code)
        lines->ended |= !sheet_begin(&source->sheet, &lines->ready, &lines->fault);
    take_lines(source);
    while (!lines->ended && (whole || (has_columns() && source->rows.count == 0))) {
        if (rows_bytes(&source->rows) > LIMIT_SOURCE_BYTES)
            report_die(EX_USAGE, "%s is past the limit of %s for a source that is not the first",
                       source->path, size_format(LIMIT_SOURCE_BYTES).text);
        source_read(source);
    }
    if (lines->fault.code)
        report_die(lines->fault.code, "%s", lines->fault.error.message);
}

size_t source_width(const struct source *source)
{
    struct row first;
    if (source->sheet.width)
        return source->sheet.width;
    return rows_next(&source->rows, &(size_t){0}, &first) ? buffer_count_words(&first.words) : 1;
}

void source_free(struct source *source)
{
    if (source->lines.fd > STDERR_FILENO)
        close(source->lines.fd);
    lines_free(&source->lines);
    sheet_free(&source->sheet);
    rows_free(&source->rows);
}
