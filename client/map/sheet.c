#include "client/map/sheet.h"

#include <sys/param.h>

#include "client/io/report.h"

/* What the first lines look like under one separator. */
struct reading {
    const char *separator;
    long long first_line;
    size_t named; /* the cells of that line that the command names */
    size_t width, widest;
    bool even; /* the later rows have that width */
};

/* Without the empty cells at its end. */
static size_t used_width(const struct row *row)
{
    size_t width = 0, count = 0;
    WORDS_FOREACH (cell, &row->words) {
        count++;
        width = *cell ? count : width;
    }
    return width;
}

static bool fits(const struct row *row, size_t width)
{
    return buffer_count_words(&row->words) >= width && used_width(row) <= width;
}

/* In any case of its letters, so that a slip there is reported as that. */
static bool is_named(const struct sheet *sheet, const char *cell)
{
    static const char *const endings[] = {"}", ".}", "/}", "//}", "/.}"};
    for (size_t i = 0; cell[strspn(cell, "0123456789./#%")] && i < COUNT_OF(endings); i++) {
        AUTO_FREE char *placeholder = xasprintf("{%s%s", cell, endings[i]);
        WORDS_FOREACH (word, sheet->command)
            if (strcasestr(word, placeholder))
                return true;
    }
    return false;
}

/* The first row with a cell, unless a later one is more like the header that the command means. */
static void find_first_row(const struct sheet *sheet, const struct rows *rows,
                           struct reading *reading)
{
    struct row row;
    for (size_t at = 0; rows_next(rows, &at, &row);) {
        size_t named = 0;
        WORDS_FOREACH (cell, &row.words)
            named += sheet->header && is_named(sheet, cell);
        const size_t width = sheet->header ? used_width(&row) : buffer_count_words(&row.words);
        reading->widest = MAX(reading->widest, buffer_count_words(&row.words));
        if (used_width(&row) > 0 &&
            (!reading->first_line || named > reading->named ||
             (named > 0 && named == reading->named && width > reading->width))) {
            reading->first_line = row.number;
            reading->named = named;
            reading->width = width;
        }
    }
}

/* Such as sep=; which Excel reads, and some programs write for it. */
static bool is_separator_line(const struct sheet *sheet, const struct row *line)
{
    return sheet->csv && line->number == 1 && line->words.length == sizeof "sep=;" &&
           strncmp(line->words.data, "sep=", strlen("sep=")) == 0;
}

static struct reading try_separator(const struct sheet *sheet, const struct rows *lines,
                                    const char *separator)
{
    struct reading reading = {.separator = separator};
    struct splitter *splitter = splitter_new(separator, sheet->csv);
    AUTO_ROWS struct rows rows = {0};
    struct row row;
    long long bad_line = 0; /* it may be a title */
    for (size_t at = 0, count = 0; count < SHEET_SAMPLE_LINES && rows_next(lines, &at, &row);
         count++) {
        if (is_separator_line(sheet, &row) ||
            splitter_take(splitter, &row, &rows, &(struct input_fault){0}))
            continue;
        bad_line = row.number;
        splitter_free(splitter);
        splitter = splitter_new(separator, sheet->csv);
    }
    splitter_free(splitter);
    find_first_row(sheet, &rows, &reading);
    if (bad_line && !reading.named) /* nothing says so, and it must not be passed over */
        reading.first_line = 0;
    reading.even = !bad_line || bad_line < reading.first_line;
    for (size_t at = 0; rows_next(&rows, &at, &row);)
        reading.even &=
            row.number < reading.first_line || used_width(&row) == 0 || fits(&row, reading.width);
    return reading;
}

/* Any lines make an even table of one column, so that counts only if the command names it. */
static size_t rank(const struct reading *reading)
{
    return 2 * reading->named + (reading->even && (reading->width > 1 || reading->named));
}

static const char *name_of(const char *separator)
{
    return *separator == '\t' ? "\\t" : separator;
}

static bool choose_separator(const struct sheet *sheet, const struct rows *lines,
                             struct reading *best, struct input_fault *fault)
{
    static const char *const separators[] = {",", ";", "\t"};
    const char *rival = NULL;
    for (size_t i = 0; i < COUNT_OF(separators); i++) {
        const struct reading next = try_separator(sheet, lines, separators[i]);
        const bool tied = i > 0 && rank(&next) == rank(best);
        if (tied && next.even && next.width > 1 && best->width > 1) {
            rival = next.separator;
        } else if (i == 0 || rank(&next) > rank(best) || (tied && next.widest > best->widest)) {
            *best = next;
            rival = NULL;
        }
    }
    return !rival ||
           input_fault_set(fault, EX_USAGE,
                           "from line %lld on, either '%s' or '%s' could part the columns; say "
                           "which with --colsep",
                           best->first_line, name_of(best->separator), name_of(rival));
}

bool sheet_begin(struct sheet *sheet, const struct rows *lines, struct input_fault *fault)
{
    struct reading reading = {.separator = sheet->separator ? sheet->separator : "\t"};
    if (sheet->csv && !sheet->separator) {
        if (!choose_separator(sheet, lines, &reading, fault))
            return false;
    } else if (sheet->csv || sheet->header) {
        reading = try_separator(sheet, lines, reading.separator);
    }
    sheet->splitter = splitter_new(reading.separator, sheet->csv);
    sheet->first_line = reading.first_line;
    sheet->width = reading.width;
    return true;
}

static bool refuse_width(const struct sheet *sheet, const struct row *row,
                         struct input_fault *fault)
{
    const size_t width = buffer_count_words(&row->words) < sheet->width
                             ? buffer_count_words(&row->words)
                             : used_width(row);
    const char *advice =
        width < sheet->width ? ""
        : sheet->width > 1
            ? "; in CSV, a cell with the separator in it needs quotes"
            : "; either a cell lacks its quotes, or that is a title, which is passed over only if "
              "a header below has the names that the command uses";
    return input_fault_set(fault, EX_USAGE, "line %lld has %zu column%s, but %sline %lld has %zu%s",
                           row->number, width, report_plural((long long)width),
                           sheet->header ? "the header on " : "", sheet->first_line, sheet->width,
                           advice);
}

/* A header that comes again is that of a file that was appended. */
static bool take_table_row(struct sheet *sheet, struct row *row, struct rows *rows,
                           struct input_fault *fault)
{
    if (!sheet->first_line) {
        sheet->first_line = row->number;
        sheet->width = sheet->header ? used_width(row) : buffer_count_words(&row->words);
    }
    if (!fits(row, sheet->width))
        return refuse_width(sheet, row, fault);
    row->words.length -= buffer_count_words(&row->words) - sheet->width;
    if (sheet->header && sheet->names.length == 0)
        buffer_set(&sheet->names, row->words.data, row->words.length);
    else if (sheet->width == 1 || !buffer_equal(&row->words, &sheet->names))
        rows_add(rows, row->number, row->words.data, row->words.length);
    return true;
}

bool sheet_take(struct sheet *sheet, struct rows *lines, bool ended, struct rows *rows,
                struct input_fault *fault)
{
    for (struct row line, row; rows_take(lines, &line);) {
        if (line.number < sheet->first_line || is_separator_line(sheet, &line))
            continue;
        if (!splitter_take(sheet->splitter, &line, &sheet->split, fault))
            return false;
        while (rows_take(&sheet->split, &row)) {
            if (used_width(&row) == 0 && !sheet->keeps_empty_rows)
                continue;
            if (!sheet->csv && !sheet->header)
                rows_add(rows, row.number, row.words.data, row.words.length);
            else if (!take_table_row(sheet, &row, rows, fault))
                return false;
        }
    }
    return !ended || splitter_check_end(sheet->splitter, fault);
}

void sheet_free(struct sheet *sheet)
{
    splitter_free(sheet->splitter);
    buffer_free(&sheet->names);
    rows_free(&sheet->split);
}
