#include "client/io/rows.h"

struct header {
    long long number;
    size_t length;
};

void rows_add(struct rows *rows, long long number, const char *words, size_t length)
{
    if (rows->head > rows->bytes.length / 2) {
        buffer_consume(&rows->bytes, rows->head);
        rows->head = 0;
    }
    buffer_append(&rows->bytes, &(struct header){number, length}, sizeof(struct header));
    buffer_append(&rows->bytes, words, length);
    rows->count++;
}

bool rows_next(const struct rows *rows, size_t *at, struct row *row)
{
    if (*at >= rows_bytes(rows))
        return false;
    struct header header;
    char *start = rows->bytes.data + rows->head + *at;
    memcpy(&header, start, sizeof header);
    *row = (struct row){header.number, {.data = start + sizeof header, .length = header.length}};
    *at += sizeof header + header.length;
    return true;
}

bool rows_take(struct rows *rows, struct row *row)
{
    size_t at = 0;
    const bool found = rows_next(rows, &at, row);
    rows->head += at;
    rows->count -= found;
    return found;
}

size_t rows_bytes(const struct rows *rows)
{
    return rows->bytes.length - rows->head;
}

void rows_free(struct rows *rows)
{
    buffer_free(&rows->bytes);
    *rows = (struct rows){0};
}
