#include "common/buffer.h"

#include <stdio.h>
#include <stdlib.h>

enum { SMALLEST_CAPACITY = 32 };

char *buffer_reserve(struct buffer *buffer, size_t length)
{
    if (!buffer->data || length >= buffer->capacity - buffer->length) {
        size_t needed;

        if (__builtin_add_overflow(buffer->length + 1, length, &needed))
            abort();
        size_t doubled = buffer->capacity ? 2 * buffer->capacity : SMALLEST_CAPACITY;

        buffer->capacity = needed > doubled ? needed : doubled;
        buffer->data = xreallocarray(buffer->data, buffer->capacity, 1);
        buffer->data[buffer->length] = '\0';
    }
    return buffer->data + buffer->length;
}

void buffer_commit(struct buffer *buffer, size_t length)
{
    buffer->length += length;
    buffer->data[buffer->length] = '\0';
}

void buffer_append(struct buffer *buffer, const void *data, size_t length)
{
    char *room = buffer_reserve(buffer, length);

    if (length > 0)
        memmove(room, data, length);
    buffer_commit(buffer, length);
}

void buffer_append_word(struct buffer *buffer, const char *word)
{
    buffer_append(buffer, word, strlen(word) + 1);
}

void buffer_vprintf(struct buffer *buffer, const char *format, va_list args)
{
    va_list again;
    char *room = buffer_reserve(buffer, 0);
    size_t size = buffer->capacity - buffer->length;

    va_copy(again, args);
    int printed = vsnprintf(room, size, format, args);
    size_t length = printed < 0 ? 0 : (size_t)printed;

    if (length >= size)
        vsnprintf(buffer_reserve(buffer, length), length + 1, format, again);
    va_end(again);
    buffer_commit(buffer, length);
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    buffer_vprintf(buffer, format, args);
    va_end(args);
}

void buffer_set(struct buffer *buffer, const void *data, size_t length)
{
    buffer->length = 0;
    buffer_append(buffer, data, length);
}

void buffer_set_text(struct buffer *buffer, const char *text)
{
    buffer_set(buffer, text, strlen(text));
}

void buffer_consume(struct buffer *buffer, size_t length)
{
    if (length > buffer->length)
        length = buffer->length;
    if (length == 0)
        return;
    buffer->length -= length;
    memmove(buffer->data, buffer->data + length, buffer->length);
    buffer->data[buffer->length] = '\0';
}

void buffer_clear(struct buffer *buffer)
{
    buffer_consume(buffer, buffer->length);
}

const char *buffer_text(const struct buffer *buffer)
{
    return buffer->length > 0 ? buffer->data : "";
}

bool buffer_equal(const struct buffer *a, const struct buffer *b)
{
    return a->length == b->length && memcmp(buffer_text(a), buffer_text(b), a->length) == 0;
}

void buffer_free(struct buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct buffer){0};
}

size_t buffer_count_words(const struct buffer *words)
{
    size_t count = 0;

    WORDS_FOREACH (word, words)
        count++;
    return count;
}

bool buffer_has_word(const struct buffer *words, const char *wanted)
{
    WORDS_FOREACH (word, words)
        if (strcmp(word, wanted) == 0)
            return true;
    return false;
}

char **buffer_vector(const struct buffer *words)
{
    char **vector = xcalloc(buffer_count_words(words) + 1, sizeof *vector);
    size_t count = 0;

    WORDS_FOREACH (word, words)
        vector[count++] = words->data + (word - words->data);
    return vector;
}
