/* GNU parallel's placeholders: finding them in a text, and putting a job's values in their place.
 */
#pragma once

#include "common/buffer.h"

/* What there is to name. */
struct columns {
    size_t count;        /* of an item; 0 if there are no items, as under --pipe */
    size_t numbered;     /* {1} up to this */
    bool numbers_go_on;  /* from one item of a job into the next */
    struct buffer names; /* a word for each column, or nothing */
};

enum part { PART_WHOLE, PART_STEM, PART_BASE, PART_FOLDER, PART_BASE_STEM, PART_NUMBER, PART_SLOT };

struct placeholder {
    const char *text;
    size_t length;
    enum part part;
    size_t first, step; /* among the job's values; with a step of 0 it stands for only one */
    bool is_column;     /* by its number or name */
};

/* What one job's placeholders stand for. */
struct values {
    char *const *cells; /* the columns of its first item, then of the next */
    size_t count;
    long long number;
    const char *slot;
    bool repeats_words; /* a word is repeated for each value, instead of taking them all in */
    size_t slots;       /* counts how often `slot` has been put in */
};

/* Finds the first at or after *at, and moves that past it. */
bool placeholder_next(const struct columns *columns, const char **at, struct placeholder *found);
bool placeholder_is_in(const struct columns *columns, const char *text);
static inline bool placeholder_is_of_item(const struct placeholder *placeholder)
{
    return placeholder->part < PART_NUMBER;
}

/* How many values it stands for. */
size_t placeholder_count(const struct placeholder *placeholder, const struct values *values);
/* Appends the one with that index, if there is one. */
void placeholder_append(struct buffer *out, const struct placeholder *placeholder,
                        struct values *values, size_t index);

/* Appends the words that a word of a command becomes. */
void placeholders_fill_word(struct buffer *words, const struct columns *columns, const char *word,
                            struct values *values);
/* Appends the text, with spaces between the values of a placeholder. */
void placeholders_fill_text(struct buffer *out, const struct columns *columns, const char *text,
                            struct values *values);
