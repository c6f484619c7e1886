/* What is wrong with a config file: gathered in any order, reported in the file's. */
#pragma once

#include "common/buffer.h"

/* From 1. A line of 0 stands for the file as a whole. */
struct place {
    size_t line, column;
};

struct problems {
    struct problem *list;
    size_t count; /* also of those that did not fit the list */
};

void problems_add(struct problems *problems, struct place place, const char *format, ...)
    PRINTF_LIKE(3);
/* Adds each of the words, after `label` and a colon, and frees them. */
void problems_add_each(struct problems *problems, struct place place, const char *label,
                       struct buffer *sentences);
/* Appends a line for each to `out`, and leaves `problems` empty. */
void problems_flush(struct problems *problems, const char *path, struct buffer *out);
