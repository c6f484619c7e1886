#include "client/map/product.h"

#include <stdlib.h>
#include <unistd.h>

#include "client/io/report.h"
#include "client/map/options.h"
#include "common/shell_line.h"
#include "common/text.h"

static bool is_marker(const char *word)
{
    static const char *const markers[] = {":::", "::::", ":::+", "::::+", NULL};
    return text_is_one_of(word, markers);
}

/* In a command that runs GNU parallel, the markers are for that. */
static size_t count_command_words(const struct invocation *invocation)
{
    AUTO_BUFFER struct buffer words = {0};
    size_t count = 0;
    for (; count < invocation->operand_count && !is_marker(invocation->operands[count]); count++)
        buffer_append_word(&words, invocation->operands[count]);
    return strcmp(basename(shell_line_program(&words)), "parallel") == 0 ? invocation->operand_count
                                                                         : count;
}

static void add_source(struct product *product, struct source source, bool paired)
{
    for (size_t i = 0; i < product->count; i++)
        if (source.lines.fd == 0 && product->sources[i].lines.fd == 0)
            report_die(EX_USAGE, "stdin can be only one of the sources");
    source.paired = paired && product->count > 0;
    product->sources = xreallocarray(product->sources, product->count + 1, sizeof source);
    product->sources[product->count++] = source;
}

static void add_sources(struct product *product, const char *marker, char *const *words,
                        size_t count)
{
    static const char *const options[] = {"--wait", "--output", "--dry-run", "--resume", NULL};
    const bool paired = strchr(marker, '+'), are_files = marker[3] == ':';
    if (count > 0 && text_is_one_of(words[count - 1], options))
        report_hint("%s is taken for an item; map's own options come before the command",
                    words[count - 1]);
    if (are_files && count == 0)
        report_die(EX_USAGE, "%s needs a file, or - for stdin", marker);
    for (size_t i = 0; are_files && i < count; i++)
        add_source(product, source_of_file(words[i]), paired);
    if (!are_files)
        add_source(product, source_of_words(words, count), paired);
}

struct product product_new(struct invocation *invocation)
{
    const size_t end = invocation->operand_count, first = count_command_words(invocation);
    char *const *words = invocation->operands;
    struct product product = {.named = first < end};
    for (size_t marker = first, next = first + 1; marker < end; marker = next++) {
        while (next < end && !is_marker(words[next]))
            next++;
        add_sources(&product, words[marker], words + marker + 1, next - marker - 1);
    }
    if (!product.named)
        add_source(&product, source_of_file("-"), false);
    if (map_flags->pipe && (product.count > 1 || !product.sources->path))
        report_die(EX_USAGE,
                   "--pipe reads stdin, or one file after ::::, and takes no other source");
    invocation->operand_count = first;
    return product;
}

struct columns product_begin(struct product *product, const struct buffer *command)
{
    struct columns columns = {0};
    for (size_t i = 0; i < product->count; i++)
        if (product->sources[i].lines.fd == STDIN_FILENO && isatty(STDIN_FILENO))
            report_note("reading items from the terminal; end them with Ctrl-D");
    if (map_flags->pipe)
        return columns;
    for (struct source *source = product->sources; source < product->sources + product->count;
         source++) {
        source_begin(source, command, source != product->sources);
        const struct buffer *names = &source->sheet.names;
        columns.count += source_width(source);
        buffer_append(&columns.names, names->length ? names->data : "",
                      names->length ? names->length : map_flags->header != 0);
    }
    if (product->named || product->sources->sheet.splitter || map_flags->max_args)
        columns.numbered = columns.count;
    columns.numbers_go_on = map_flags->max_args && !map_flags->fill;
    if (columns.numbers_go_on)
        columns.numbered *= (size_t)map_flags->max_args;
    return columns;
}

bool product_lacks_columns(const struct product *product)
{
    for (const struct source *source = product->sources; source < product->sources + product->count;
         source++)
        if (source->sheet.splitter && !source->sheet.width && source->rows.count == 0)
            return true;
    return false;
}

static bool has_row(const struct source *source)
{
    return source->at < rows_bytes(&source->rows);
}

/* Whether the sources from `first` to `end`, which are paired, all have another row. */
static bool step(struct product *product, size_t first, size_t end)
{
    static bool warned;
    size_t with_row = 0, without = 0;
    for (struct source *source = product->sources + first; source < product->sources + end;
         source++) {
        if (source == product->sources)
            rows_take(&source->rows, &(struct row){0});
        else
            rows_next(&source->rows, &source->at, &(struct row){0});
        with_row += has_row(source);
        without += !has_row(source) && source->lines.ended;
    }
    if (with_row && without && !warned)
        report_hint("paired sources differ in length, so the rest of the longer is left out");
    warned |= with_row && without;
    return without == 0;
}

/* As an odometer: the last source turns fastest. */
static void advance(struct product *product)
{
    for (size_t end = product->count, first; end > 0; end = first) {
        for (first = end - 1; product->sources[first].paired;)
            first--;
        if (step(product, first, end) || first == 0)
            return;
        for (size_t i = first; i < end; i++)
            product->sources[i].at = 0;
    }
}

long long product_next(struct product *product, struct buffer *item)
{
    struct row row = {0};
    for (size_t i = 0; i < product->count; i++)
        product->ended |= !has_row(&product->sources[i]) && product->sources[i].lines.ended;
    if (product->ended || !has_row(product->sources))
        return 0;
    long long line = 0;
    buffer_clear(item);
    for (size_t i = 0; i < product->count; i++) {
        rows_next(&product->sources[i].rows, &(size_t){product->sources[i].at}, &row);
        buffer_append(item, row.words.data, row.words.length);
        line = line ? line : row.number;
    }
    advance(product);
    return line;
}

void product_free(struct product *product)
{
    for (size_t i = 0; i < product->count; i++)
        source_free(&product->sources[i]);
    free(product->sources);
}
