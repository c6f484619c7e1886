#include "client/view/table.h"

#include <libsmartcols/libsmartcols.h>
#include <stdlib.h>
#include <unistd.h>

#include "client/io/json.h"
#include "client/io/library.h"
#include "client/io/output.h"
#include "client/io/report.h"
#include "common/text.h"

#define SMARTCOLS_FUNCTIONS(each)                                                                  \
    each(cell_get_data)                                                                            \
    each(cell_set_color)                                                                           \
    each(column_get_header)                                                                        \
    each(column_get_width)                                                                         \
    each(free_iter)                                                                                \
    each(line_get_cell)                                                                            \
    each(line_set_data)                                                                            \
    each(new_iter)                                                                                 \
    each(new_table)                                                                                \
    each(print_table)                                                                              \
    each(print_table_to_string)                                                                    \
    each(table_enable_colors)                                                                      \
    each(table_enable_noencoding)                                                                  \
    each(table_enable_noheadings)                                                                  \
    each(table_get_column)                                                                         \
    each(table_is_empty)                                                                           \
    each(table_new_column)                                                                         \
    each(table_new_line)                                                                           \
    each(table_next_line)                                                                          \
    each(table_set_column_separator)                                                               \
    each(unref_table)

static struct {
#define SMARTCOLS_MEMBER(name) __typeof__(scols_##name) *(name);
    SMARTCOLS_FUNCTIONS(SMARTCOLS_MEMBER)
} scols;

struct table {
    struct libscols_table *page;
    struct libscols_line *row;
    const struct column *columns;
    size_t count, cells;
    size_t widths[]; /* of the page that was printed last */
};

static void smartcols_load(void)
{
#define SMARTCOLS_FIND(name)                                                                       \
    *(void **)&scols.name = library_function("libsmartcols.so.1", "scols_" #name);
    SMARTCOLS_FUNCTIONS(SMARTCOLS_FIND)
}

static void require(bool made)
{
    if (!made)
        report_die(EX_OSERR, "out of memory");
}

static struct libscols_table *new_page(const struct table *table)
{
    struct libscols_table *page = scols.new_table();
    require(page != NULL);
    scols.table_enable_colors(page, output_has_colour());
    scols.table_enable_noencoding(page, true);
    scols.table_enable_noheadings(page, table->cells > 0);
    scols.table_set_column_separator(page, "  ");
    for (size_t i = 0; i < table->count; i++) {
        const struct column *wanted = &table->columns[i];
        int flags = (wanted->right ? SCOLS_FL_RIGHT : 0) |
                    (wanted->shrinks && output_is_terminal() ? SCOLS_FL_TRUNC : 0);
        struct libscols_column *column = scols.table_new_column(page, wanted->title, 0, flags);
        require(column != NULL);
        scols.cell_set_color(scols.column_get_header(column), COLOUR_BOLD);
    }
    return page;
}

struct table *table_new(const struct column *columns, size_t count)
{
    terminal_use_utf8();
    smartcols_load();
    struct table *table = xcalloc(1, sizeof *table + count * sizeof *table->widths);
    table->columns = columns;
    table->count = count;
    table->page = new_page(table);
    return table;
}

/* One padded cell keeps a column as wide as on the last page. Newer versions of the library go
 * neither by a width hint nor by a hidden title. */
static void keep_width(struct table *table, size_t column, struct buffer *text)
{
    const size_t width = table->widths[column] ? terminal_fit(text, SIZE_MAX) : 0;
    if (width < table->widths[column]) {
        const int gap = (int)(table->widths[column] - width);
        const bool right = table->columns[column].right;
        AUTO_FREE char *padded =
            xasprintf("%*s%s%*s", right ? gap : 0, "", text->data, right ? 0 : gap, "");
        buffer_set_text(text, padded);
    }
    table->widths[column] = 0;
}

void table_cell(struct table *table, const char *colour, const char *text)
{
    size_t column = table->cells++ % table->count;
    if (column == 0)
        table->row = scols.table_new_line(table->page, NULL);
    AUTO_BUFFER struct buffer safe = {0};
    text = *text ? text : "-";
    text_escape(&safe, text, strlen(text));
    if (table->columns[column].limit && output_is_terminal())
        terminal_fit(&safe, table->columns[column].limit);
    keep_width(table, column, &safe);
    require(scols.line_set_data(table->row, column, safe.data) == 0);
    if (colour)
        scols.cell_set_color(scols.line_get_cell(table->row, column), colour);
}

void table_number(struct table *table, const json_t *object, const char *key)
{
    char text[24] = "";
    if (json_has(object, key))
        snprintf(text, sizeof text, "%lld", json_get_int(object, key));
    table_cell(table, NULL, text);
}

void table_owned_name(struct table *table, const json_t *object, const char *owner_key)
{
    const bool of_another = geteuid() == 0 && !json_text_is(object, owner_key, "root");
    AUTO_FREE char *name = xasprintf("%s%s%s", of_another ? json_get_text(object, owner_key) : "",
                                     of_another ? "/" : "", json_get_text(object, "name"));
    table_cell(table, NULL, name);
}

/* The library would cut cells without a mark, and gives the widths only after a trial print. */
static void fit_terminal(const struct table *table)
{
    AUTO_FREE char *trial = NULL;
    scols.print_table_to_string(table->page, &trial);
    struct libscols_iter *rows = scols.new_iter(SCOLS_ITER_FORWARD);
    require(rows != NULL);
    for (struct libscols_line *row; scols.table_next_line(table->page, rows, &row) == 0;) {
        for (size_t i = 0; i < table->count; i++) {
            if (!table->columns[i].shrinks)
                continue;
            AUTO_BUFFER struct buffer text = {0};
            buffer_printf(&text, "%s", scols.cell_get_data(scols.line_get_cell(row, i)));
            terminal_fit(&text, scols.column_get_width(scols.table_get_column(table->page, i)));
            require(scols.line_set_data(row, i, text.data) == 0);
        }
    }
    scols.free_iter(rows);
}

void table_print(struct table *table)
{
    if (scols.table_is_empty(table->page))
        return;
    if (output_is_terminal())
        fit_terminal(table);
    scols.print_table(table->page);
    output_flush();
    for (size_t i = 0; i < table->count; i++)
        if (!table->columns[i].shrinks)
            table->widths[i] = scols.column_get_width(scols.table_get_column(table->page, i));
    scols.unref_table(table->page);
    table->page = new_page(table);
}

void table_free(struct table *table)
{
    scols.unref_table(table->page);
    free(table);
}

void table_print_array(const struct column *columns, size_t count, const json_t *array,
                       void (*add_row)(struct table *table, const json_t *item))
{
    struct table *table = table_new(columns, count);
    ARRAY_FOREACH (item, array)
        add_row(table, item);
    table_print(table);
    table_free(table);
}
