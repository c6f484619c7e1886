/* A queue of rows. Each is some words, and a number that its user gives a meaning. */
#pragma once

#include "common/buffer.h"

/* Zeroed is empty. */
struct rows {
    struct buffer bytes;
    size_t head, count;
};

struct row {
    long long number;
    struct buffer words; /* borrowed until a row is added */
};

void rows_add(struct rows *rows, long long number, const char *words, size_t length);
/* Gives the row at *at, which is 0 for the first, and moves that to the next. */
bool rows_next(const struct rows *rows, size_t *at, struct row *row);
/* Drops the first, and gives it. */
bool rows_take(struct rows *rows, struct row *row);
size_t rows_bytes(const struct rows *rows);
void rows_free(struct rows *rows);

#define AUTO_ROWS __attribute__((cleanup(rows_free)))
