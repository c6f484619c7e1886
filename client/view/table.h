/* Tables on stdout. Every cell is escaped here. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

#include "client/io/terminal.h"

struct column {
    const char *title;
    bool right;
    bool shrinks; /* it is cut to fit a terminal */
    size_t limit; /* if not 0, a terminal gets at most so many columns */
};

struct table;

/* Prints a whole table, for which `add_row` fills one row from each item of the array. */
void table_print_array(const struct column *columns, size_t count, const json_t *array,
                       void (*add_row)(struct table *table, const json_t *item));

struct table *table_new(const struct column *columns, size_t count);
/* Each fills the next cell, row after row. An empty one shows as "-". `colour` may be NULL. */
void table_cell(struct table *table, const char *colour, const char *text);
void table_number(struct table *table, const json_t *object, const char *key);
/* The object's name. Root sees another user's as USER/NAME; the user is under `owner_key`. */
void table_owned_name(struct table *table, const json_t *object, const char *owner_key);
/* Prints the rows so far and forgets them. Later rows come without titles, and no narrower. */
void table_print(struct table *table);
void table_free(struct table *table);
