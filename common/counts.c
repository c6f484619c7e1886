#include "common/counts.h"

#include <stdlib.h>

#include "common/env.h"
#include "common/json.h"
#include "common/limits.h"

#define SEPARATORS ", \t"

const struct field count_field = {"count", FIELD_INT, .max = LIMIT_RESOURCE_COUNT,
                                  .help = "How many there are, for jobs' `uses`"};

int counts_name_length(const char *word)
{
    return (int)strcspn(word, "=");
}

int64_t counts_number(const char *word)
{
    return strtoll(word + counts_name_length(word) + 1, NULL, 10);
}

static bool add(const struct field *field, struct buffer *words, const char *name, int64_t count,
                struct error *error)
{
    AUTO_BUFFER struct buffer word = {0};
    const int most = field->max ? (int)field->max : LIMIT_USES;
    int names = 0;

    if (!field_check_name(name, error))
        return false;
    if (count < field->min)
        return error_set(error, ERROR_INVALID, "%.80s: must be at least %d", name, (int)field->min);
    env_add_number(&word, name, count);
    env_merge(&word, (const struct buffer *const[]){words, &word}, 2);
    buffer_clear(words);
    WORDS_FOREACH (each, &word) {
        if (counts_number(each) == 0)
            continue;
        buffer_append_word(words, each);
        names++;
    }
    return names <= most || error_set(error, ERROR_INVALID, "the limit is %d names", most);
}

static bool add_item(const struct field *field, struct buffer *words, char *item,
                     struct error *error)
{
    const char *name = strsep(&item, "=:");
    int64_t count = 1;

    if (item && !field_number_from_text(&count_field, item, &count, error))
        return error_prefix(error, "%.80s: ", name);
    return add(field, words, name, count, error);
}

bool counts_from_text(const struct field *field, const char *text, struct buffer *words,
                      struct error *error)
{
    AUTO_FREE char *copy = xstrdup(text);
    AUTO_BUFFER struct buffer all = {0};
    char *rest = NULL;

    buffer_append(&all, buffer_text(words), words->length);
    for (char *item = strtok_r(copy, SEPARATORS, &rest); item;
         item = strtok_r(NULL, SEPARATORS, &rest))
        if (!add_item(field, &all, item, error))
            return false;
    buffer_set(words, buffer_text(&all), all.length);
    return true;
}

static bool add_string(const struct field *field, const json_t *value, struct buffer *words,
                       struct error *error)
{
    if (!json_is_string(value) || strlen(json_string_value(value)) != json_string_length(value))
        return field_wrong_type(value, "an object of counts, as in {\"db\": 1}", error);
    return counts_from_text(field, json_string_value(value), words, error);
}

bool counts_from_json(const struct field *field, const json_t *value, struct buffer *words,
                      struct error *error)
{
    const char *name;
    json_t *number;

    if (!json_is_object(value) && !json_is_array(value))
        return add_string(field, value, words, error);
    for (size_t i = 0; i < json_array_size(value); i++)
        if (!add_string(field, json_array_get(value, i), words, error))
            return false;
    json_object_foreach (json_iterable(value), name, number) {
        int64_t count = 0;

        if (!field_number_from_json(&count_field, number, &count, error))
            return error_prefix(error, "%.80s: ", name);
        if (!add(field, words, name, count, error))
            return false;
    }
    return true;
}

json_t *counts_to_json(const struct buffer *words)
{
    json_t *object = json_object();

    WORDS_FOREACH (word, words) {
        AUTO_FREE char *name = xasprintf("%.*s", counts_name_length(word), word);

        json_object_set_new(object, name, json_integer(counts_number(word)));
    }
    return object;
}
