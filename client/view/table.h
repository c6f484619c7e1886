/* Aligned text on stdout: tables, and sheets of labelled values. Every value is escaped here. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

#include "common/alloc.h"

#define COLOUR_BOLD "\033[1m"
#define COLOUR_DIM "\033[2m"
#define COLOUR_RED "\033[31m"
#define COLOUR_GREEN "\033[32m"
#define COLOUR_YELLOW "\033[33m"
#define COLOUR_CYAN "\033[36m"

struct column {
    const char *title;
    bool right;
    bool shrinks; /* it is cut to fit a terminal */
    size_t limit; /* if not 0, a terminal gets at most so many columns */
};

struct table;

struct table *table_new(const struct column *columns, size_t count);
/* Each fills the next cell, row after row. An empty one shows as "-". `colour` may be NULL. */
void table_cell(struct table *table, const char *colour, const char *text);
void table_number(struct table *table, const json_t *object, const char *member);
/* Prints the rows so far and forgets them. Later rows come without titles, and no narrower. */
void table_print(struct table *table);
void table_free(struct table *table);

/* A title after a blank line. */
void sheet_heading(const char *title);
/* A value after its label, which is padded to `width`. An empty value prints nothing. */
void sheet_row(int width, const char *label, const char *colour, const char *format, ...)
    PRINTF_LIKE(4);
/* The same for a member that holds bytes. */
void sheet_bytes(int width, const char *label, const json_t *value);
