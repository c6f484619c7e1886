/* libsmartcols, loaded when the first table is made. Linked in the usual way it would add a tenth
 * to the cost of every start, and `submit` and `run` print no table. */
#pragma once

#include <libsmartcols/libsmartcols.h>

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

struct smartcols {
#define SMARTCOLS_MEMBER(name) __typeof__(scols_##name) *(name);
    SMARTCOLS_FUNCTIONS(SMARTCOLS_MEMBER)
};

extern struct smartcols scols;

/* Fills `scols`, or exits. */
void smartcols_load(void);
