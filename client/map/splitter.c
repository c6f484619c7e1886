#include "client/map/splitter.h"

#include <csv.h>
#include <ctype.h>
#include <stdint.h>
#include <stdlib.h>

#include "client/io/library.h"
#include "client/io/report.h"
#include "common/limits.h"

struct splitter {
    char *separator;
    __typeof__(csv_parse) *parse; /* NULL unless it is CSV */
    struct csv_parser parser;
    struct buffer cells;
    struct rows *rows;
    long long began; /* the line of the row that is under way */
    size_t bytes;    /* of that row */
};

struct splitter *splitter_new(const char *separator, bool csv)
{
    struct splitter *splitter = xcalloc(1, sizeof *splitter);
    splitter->separator = xstrdup(separator);
    if (!csv)
        return splitter;
    splitter->parse = CSV_FUNCTION(csv_parse);
    CSV_FUNCTION(csv_init)(&splitter->parser, CSV_STRICT | CSV_REPALL_NL);
    CSV_FUNCTION(csv_set_delim)(&splitter->parser, (unsigned char)*separator);
    return splitter;
}

static void add_cell(void *data, size_t length, void *context)
{
    struct splitter *splitter = context;
    if (length > 0)
        buffer_append(&splitter->cells, data, length);
    buffer_append(&splitter->cells, "", 1);
}

static void end_row(UNUSED int terminator, void *context)
{
    struct splitter *splitter = context;
    rows_add(splitter->rows, splitter->began, buffer_text(&splitter->cells),
             splitter->cells.length);
    buffer_clear(&splitter->cells);
    splitter->bytes = 0;
}

static void split_plainly(struct splitter *splitter, char *text)
{
    for (char *found;; text = found + strlen(splitter->separator)) {
        found = strstr(text, splitter->separator);
        const char *end = found ? found : strchr(text, '\0');
        while (text < end && isspace((unsigned char)*text))
            text++;
        while (text < end && isspace((unsigned char)end[-1]))
            end--;
        add_cell(text, (size_t)(end - text), splitter);
        if (!found)
            break;
    }
    end_row(0, splitter);
}

static bool feed_parser(struct splitter *splitter, const char *data, size_t length)
{
    splitter->bytes += length;
    return splitter->parse(&splitter->parser, data, length, add_cell, end_row, splitter) == length;
}

bool splitter_take(struct splitter *splitter, const struct row *line, struct rows *rows,
                   struct input_fault *fault)
{
    splitter->rows = rows;
    if (splitter->bytes == 0)
        splitter->began = line->number;
    if (!splitter->parse) {
        split_plainly(splitter, line->words.data);
        return true;
    }
    if (!feed_parser(splitter, line->words.data, line->words.length - 1) ||
        !feed_parser(splitter, "\n", 1))
        return input_fault_set(fault, EX_USAGE,
                               "line %lld has a stray quote; a cell with a quote in it must be in "
                               "quotes, and have that one doubled",
                               splitter->began);
    return splitter->bytes <= LIMIT_ITEM_BYTES || splitter_check_end(splitter, fault);
}

bool splitter_check_end(const struct splitter *splitter, struct input_fault *fault)
{
    return splitter->bytes == 0 ||
           input_fault_set(fault, EX_USAGE, "a quote on line %lld is not closed", splitter->began);
}

void splitter_free(struct splitter *splitter)
{
    if (!splitter)
        return;
    if (splitter->parse)
        CSV_FUNCTION(csv_free)(&splitter->parser);
    buffer_free(&splitter->cells);
    free(splitter->separator);
    free(splitter);
}
