/* Making users' text safe to show, and guessing what a typo meant. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "common/buffer.h"

/* Appends `data` as one line of valid UTF-8 that a terminal only prints: control characters
 * (C0, C1, DEL), others that cannot be seen, and invalid bytes become \n, \t or \xNN. */
void text_escape(struct buffer *out, const char *data, size_t length);
/* Appends valid JSON, with those of the same characters that its strings may hold as \uNNNN. */
void text_escape_json(struct buffer *out, const char *json, size_t length);

/* Whether the bytes are UTF-8 without a NUL. */
bool text_is_utf8(const char *data, size_t length);

static inline bool text_starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* The length of the UTF-8 byte order mark at the start of the text, or 0. */
static inline size_t text_bom_length(const char *text, size_t length)
{
    return length >= 3 && memcmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
}

/* `choices` ends with NULL. */
bool text_is_one_of(const char *word, const char *const *choices);
/* Equality, ignoring case and - versus _. */
bool text_same_word(const char *a, const char *b);
/* The `known` word that `word` is a likely typo of; NULL if there is none, or several. */
const char *text_nearest(const char *word, const struct buffer *known);
/* Appends words as "a, b or c". */
void text_list(struct buffer *out, const struct buffer *words);
