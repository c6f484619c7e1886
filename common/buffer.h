/* A growable run of bytes. Zeroed is empty; once written, a NUL follows the last byte. */
#pragma once

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <string.h>

#include "common/alloc.h"

struct buffer {
    char *data;
    size_t length;
    size_t capacity;
};

#define AUTO_BUFFER __attribute__((cleanup(buffer_free)))

/* "Words" are strings laid end to end, each with its NUL: an argv, or an environment's K=V. */
#define WORDS_FOREACH(word, words)                                                                 \
    for (const char *word = buffer_text(words); word < buffer_text(words) + (words)->length;       \
         word += strlen(word) + 1)

void buffer_append(struct buffer *buffer, const void *data, size_t length);
void buffer_append_word(struct buffer *buffer, const char *word);
void buffer_printf(struct buffer *buffer, const char *format, ...) PRINTF_LIKE(2);
void buffer_vprintf(struct buffer *buffer, const char *format, va_list args)
    __attribute__((format(printf, 2, 0)));
/* Replaces the contents. */
void buffer_set(struct buffer *buffer, const void *data, size_t length);
void buffer_set_text(struct buffer *buffer, const char *text);
/* Room for `length` more bytes; buffer_commit() then adds those that were written. */
char *buffer_reserve(struct buffer *buffer, size_t length);
void buffer_commit(struct buffer *buffer, size_t length);
/* Empties it, and keeps its memory. */
void buffer_clear(struct buffer *buffer);
/* Drops bytes from the front. */
void buffer_consume(struct buffer *buffer, size_t length);
/* The contents as a string; "" when empty. */
const char *buffer_text(const struct buffer *buffer);
size_t buffer_count_words(const struct buffer *words);
bool buffer_has_word(const struct buffer *words, const char *wanted);
/* The words as an argv that points into the buffer. To be freed. */
char **buffer_vector(const struct buffer *words);
bool buffer_equal(const struct buffer *a, const struct buffer *b);
/* Leaves it empty and usable. */
void buffer_free(struct buffer *buffer);
