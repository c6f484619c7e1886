/* CSV on stdout, for a spreadsheet. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

/* A number, a boolean, text as json_bytes() has it, or nothing for NULL. Text is escaped as in a
 * table, but keeps its lines, and gets a ' in front if it would be taken for a formula. */
void csv_print_cell(const json_t *value, bool ends_row);
