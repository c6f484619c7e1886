/* One source of items: the words after :::, a file, or stdin. */
#pragma once

#include "client/map/sheet.h"

struct source {
    const char *path; /* NULL for words; "-" for stdin */
    bool paired;      /* with the one before it */
    struct lines lines;
    struct sheet sheet;
    struct rows rows;
    size_t at; /* the row that the product has come to */
};

/* Both read it as map's options say. The second exits if the file cannot be opened. */
struct source source_of_words(char *const *words, size_t count);
struct source source_of_file(const char *path);

/* Reads all of it, or else as much as tells its columns. Exits on a fault. */
void source_begin(struct source *source, const struct buffer *command, bool whole);
/* Reads once, which waits unless the file is readable. */
void source_read(struct source *source);
/* How many columns it has. */
size_t source_width(const struct source *source);
void source_free(struct source *source);
