/* Lines as rows of columns. With `csv` or `header` they are a table as people save it: its first
 * lines tell its separator and where its header is, and all its rows have one width. */
#pragma once

#include "client/map/splitter.h"

enum { SHEET_SAMPLE_LINES = 20 };

struct sheet {
    const char *separator; /* NULL to find it, or without `csv` for a tab */
    bool csv, header;
    bool keeps_empty_rows;
    const struct buffer *command; /* its text, since the header is the row with the names it uses */

    struct splitter *splitter;
    long long first_line; /* of the header, or else of the first row */
    size_t width;         /* of that */
    struct buffer names;
    struct rows split;
};

/* Looks at the first lines, and leaves them where they are. */
bool sheet_begin(struct sheet *sheet, const struct rows *lines, struct input_fault *fault);
/* Moves the lines to `rows`. `ended` says that they are the last. */
bool sheet_take(struct sheet *sheet, struct rows *lines, bool ended, struct rows *rows,
                struct input_fault *fault);
void sheet_free(struct sheet *sheet);
