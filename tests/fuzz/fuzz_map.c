/* The input is read as a shell line with placeholders, as a table, and as a stream to be cut. */
#include <stdlib.h>
#include <sys/param.h>

#include "client/map/cutter.h"
#include "client/map/line_pattern.h"
#include "client/map/sheet.h"
#include "common/limits.h"
#include "tests/fuzz/fuzz.h"

/* No value ever gets into the line. */
static void fill_line(const char *text, bool repeats)
{
    char names[] = "a\0b.c", first[] = "\1/\1.\1", second[] = "\1";
    const struct columns columns = {2, 4, true, {names, .length = sizeof names}};
    struct values values = {(char *[]){first, second, first}, 3, 7, "%", .repeats_words = repeats};
    AUTO_BUFFER struct buffer command = {0}, args = {0}, words = {0};
    AUTO_LINE struct line_pattern line = line_pattern_read(text, &columns);
    line_pattern_fill(&line, &values, &command, &args, &(struct error){0});
    assert(!strchr(command.data, 1) || strchr(text, 1));
    assert(line.ours > 0 || strcmp(command.data, text) == 0);
    placeholders_fill_word(&words, &columns, text, &values);
    assert(placeholder_is_in(&columns, text) || strcmp(words.data, text) == 0);
}

static void read_table(const char *text, bool csv, bool header)
{
    AUTO_FREE char *copy = xstrdup(text);
    AUTO_ROWS struct rows lines = {0}, rows = {0};
    for (char *rest = copy, *line; (line = strsep(&rest, "\n"));)
        rows_add(&lines, (long long)lines.count + 1, line, strlen(line) + 1);
    char command[] = "{a} {b/.}";
    struct sheet sheet = {.csv = csv,
                          .header = header,
                          .command = &(struct buffer){command, .length = sizeof command}};
    struct input_fault fault = {0};
    const bool good =
        sheet_begin(&sheet, &lines, &fault) && sheet_take(&sheet, &lines, true, &rows, &fault);
    assert(good == !fault.code);
    for (struct row row; rows_take(&rows, &row);)
        assert(buffer_count_words(&row.words) == sheet.width);
    sheet_free(&sheet);
}

/* Notes where each block ends, with the text arriving `step` bytes at a time. */
static void cut(struct cutter cutter, const char *text, size_t step, struct buffer *ends)
{
    const size_t length = strlen(text);
    for (size_t at = 0, come = 0; at < length; come = MIN(come + step, length + 1)) {
        AUTO_FREE char *data = xcheck(strndup(text + at, MIN(come, length) - at));
        at += cutter_take(&cutter, data, strlen(data), come > length);
        if (!cutter.is_whole && at < length)
            continue;
        assert(at == length ||
               (text[at - 1] == '\n' && (!*cutter.mark || text[at] == *cutter.mark)));
        buffer_append(ends, &at, sizeof at);
        cutter_begin_block(&cutter);
        come = MAX(come - MIN(come, step), at);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE char *text = xcheck(strndup((const char *)data, MIN(size, LIMIT_LINE_PLACEHOLDERS)));
    for (unsigned choice = 0; choice < 4; choice++) {
        AUTO_BUFFER struct buffer slowly = {0}, at_once = {0};
        const struct cutter cutter = {'\n', choice & 1 ? ">>" : "", size % 23 + 1,
                                      .records = choice & 2};
        cut(cutter, text, 1, &slowly);
        cut(cutter, text, size + 1, &at_once);
        assert(buffer_equal(&slowly, &at_once));
    }
    fill_line(text, false);
    fill_line(text, true);
    read_table(text, true, false);
    read_table(text, true, true);
    read_table(text, false, true);
    return 0;
}
