#include "client/map/placeholders.h"

#include <stdint.h>
#include <stdlib.h>

#include "client/io/report.h"

static const char *const endings[] = {
    [PART_WHOLE] = "",       [PART_STEM] = ".",   [PART_BASE] = "/", [PART_FOLDER] = "//",
    [PART_BASE_STEM] = "/.", [PART_NUMBER] = "#", [PART_SLOT] = "%",
};

/* Whether the text, which may be empty, says which values a placeholder stands for. */
static bool read_column(const struct columns *columns, const char *text, size_t length,
                        struct placeholder *found)
{
    found->is_column = length > 0;
    found->first = 0;
    found->step = 1;
    if (length == 0)
        return columns->count > 0;
    if (strspn(text, "0123456789") == length && *text != '0' &&
        strtoul(text, NULL, 10) <= columns->numbered) {
        found->first = strtoul(text, NULL, 10) - 1;
        found->step = columns->numbers_go_on ? 0 : columns->count;
        return true;
    }
    found->step = columns->count;
    WORDS_FOREACH (name, &columns->names) {
        if (strncmp(name, text, length) == 0 && !name[length])
            return true;
        found->first++;
    }
    return false;
}

static bool read_placeholder(const struct columns *columns, const char *at,
                             struct placeholder *found)
{
    const size_t length = strcspn(at + 1, "{}");
    *found = (struct placeholder){at, .length = length + 2};
    for (; at[length + 1] == '}' && found->part < COUNT_OF(endings); found->part++) {
        const size_t ending = strlen(endings[found->part]);
        if (ending > length || memcmp(at + 1 + length - ending, endings[found->part], ending) != 0)
            continue;
        found->step = 0;
        found->is_column = false;
        if (placeholder_is_of_item(found) ? read_column(columns, at + 1, length - ending, found)
                                          : length == ending)
            return true;
    }
    return false;
}

bool placeholder_next(const struct columns *columns, const char **at, struct placeholder *found)
{
    for (const char *brace = *at; (brace = strchr(brace, '{')); brace++) {
        if (read_placeholder(columns, brace, found)) {
            *at = brace + found->length;
            return true;
        }
    }
    return false;
}

bool placeholder_is_in(const struct columns *columns, const char *text)
{
    return placeholder_next(columns, &text, &(struct placeholder){0});
}

size_t placeholder_count(const struct placeholder *placeholder, const struct values *values)
{
    if (!placeholder_is_of_item(placeholder))
        return 1;
    if (placeholder->first >= values->count)
        return 0;
    const bool is_one = !placeholder->step || (placeholder->is_column && !values->repeats_words);
    return is_one ? 1 : (values->count - placeholder->first - 1) / placeholder->step + 1;
}

/* As dirname(1). */
static void append_folder(struct buffer *out, const char *item)
{
    size_t length = strlen(item);
    while (length > 0 && item[length - 1] == '/')
        length--;
    while (length > 0 && item[length - 1] != '/')
        length--;
    while (length > 0 && item[length - 1] == '/')
        length--;
    buffer_append(out, length > 0 || *item == '/' ? item : ".", length > 0 ? length : 1);
}

static void append_part(struct buffer *out, enum part part, const char *item)
{
    const char *slash = strrchr(item, '/'), *base = slash ? slash + 1 : item;
    const char *from = part == PART_BASE || part == PART_BASE_STEM ? base : item;
    const char *dot = part == PART_STEM || part == PART_BASE_STEM ? strrchr(base, '.') : NULL;
    if (part == PART_FOLDER)
        append_folder(out, item);
    else
        buffer_append(out, from, dot ? (size_t)(dot - from) : strlen(from));
}

/* An empty part is dangerous: with the item a/, `rm -r out/{/}` removes all of out. */
static void warn_of_empty(const struct placeholder *placeholder, const char *item, long long number)
{
    static bool warned;
    if (!warned && *item)
        report_hint("%.*s is empty for the item %.200s", (int)placeholder->length,
                    placeholder->text, item);
    else if (!warned && placeholder->is_column)
        report_hint("%.*s is empty for job number %lld", (int)placeholder->length,
                    placeholder->text, number);
    warned = warned || *item || placeholder->is_column;
}

void placeholder_append(struct buffer *out, const struct placeholder *placeholder,
                        struct values *values, size_t index)
{
    const size_t before = out->length, at = placeholder->first + index * placeholder->step;
    if (placeholder->part == PART_NUMBER) {
        buffer_printf(out, "%lld", values->number);
    } else if (placeholder->part == PART_SLOT) {
        buffer_printf(out, "%s", values->slot);
        values->slots++;
    } else if (at < values->count) {
        append_part(out, placeholder->part, values->cells[at]);
        if (out->length == before)
            warn_of_empty(placeholder, values->cells[at], values->number);
    }
}

#define ALL_VALUES SIZE_MAX

/* Puts in the value with that index, or all of them with `between` them. */
static void fill(struct buffer *out, const struct columns *columns, const char *text,
                 struct values *values, size_t index, char between)
{
    struct placeholder found;
    for (const char *plain = text; placeholder_next(columns, &text, &found); plain = text) {
        buffer_append(out, plain, (size_t)(found.text - plain));
        if (index != ALL_VALUES)
            placeholder_append(out, &found, values, index);
        for (size_t i = 0; index == ALL_VALUES && i < placeholder_count(&found, values); i++) {
            buffer_append(out, &between, i > 0);
            placeholder_append(out, &found, values, i);
        }
    }
    buffer_append(out, text, strlen(text));
}

/* A word that is only a placeholder goes if that has no value. */
static size_t count_repeats(const struct columns *columns, const char *word,
                            const struct values *values)
{
    struct placeholder found;
    for (const char *at = word; placeholder_next(columns, &at, &found);)
        if (found.step || (found.text == word && !*at))
            return placeholder_count(&found, values);
    return 1;
}

void placeholders_fill_word(struct buffer *words, const struct columns *columns, const char *word,
                            struct values *values)
{
    const size_t count = values->repeats_words ? count_repeats(columns, word, values) : 1;
    for (size_t i = 0; i < count; i++) {
        fill(words, columns, word, values, values->repeats_words ? i : ALL_VALUES, '\0');
        buffer_append(words, "", 1);
    }
}

void placeholders_fill_text(struct buffer *out, const struct columns *columns, const char *text,
                            struct values *values)
{
    fill(out, columns, text, values, ALL_VALUES, ' ');
}
