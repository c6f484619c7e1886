/* The field types that are held in a buffer. */
#include "common/field_value.h"

#include "common/counts.h"
#include "common/json.h"
#include "common/limits.h"
#include "common/refs.h"
#include "common/text.h"

static bool check_label(const char *text, size_t length, struct error *error)
{
    if (length == 0)
        return error_set(error, ERROR_INVALID, "cannot be empty");
    if (length > LIMIT_LABEL_BYTES)
        return error_set(error, ERROR_TOO_LARGE, "%zu bytes is past the limit of %d", length,
                         LIMIT_LABEL_BYTES);
    return text_is_utf8(text, length) ||
           error_set(error, ERROR_INVALID, "\"%.80s\" is not UTF-8", text);
}

/* `data` has a NUL after its last byte. */
static bool check(const struct field *field, const char *data, size_t length, struct error *error)
{
    cpu_set_t cpus;

    if (field->max > 0 && length > (uint64_t)field->max)
        return error_set(error, ERROR_TOO_LARGE, "%zu bytes is past the limit of %s", length,
                         size_format(field->max).text);
    if (field->type != FIELD_DATA && memchr(data, '\0', length))
        return error_set(error, ERROR_INVALID, "cannot hold a NUL byte");
    switch (field->type) {
    case FIELD_NAME:
        return field_check_name(data, error);
    case FIELD_LABEL:
    case FIELD_REFS:
        return check_label(data, length, error);
    case FIELD_CPUS:
        return cpus_parse(data, &cpus, error);
    default:
        return true;
    }
}

static bool append_listed_refs(const char *text, struct buffer *words, struct error *error)
{
    AUTO_BUFFER struct buffer listed = {0};

    for (const char *item = text + strspn(text, ", \n"); *item; item += strspn(item, ", \n")) {
        const size_t length = strcspn(item, ", \n");

        if (!check_label(item, length, error))
            return false;
        buffer_append(&listed, item, length);
        buffer_append(&listed, "", 1);
        item += length;
    }
    buffer_append(words, listed.data, listed.length);
    return listed.length > 0 || error_set(error, ERROR_INVALID, "cannot be empty");
}

static bool append_item(const struct field *field, const char *item, struct buffer *words,
                        struct error *error)
{
    const struct field choices = {.type = FIELD_CHOICE, .choices = field->choices};
    int64_t choice = 0;

    if (!check_label(item, strlen(item), error) ||
        (field->check_item && !field->check_item(item, error)) ||
        (field->choices && !field_number_from_text(&choices, item, &choice, error)))
        return false;
    if (words->length + strlen(item) >= LIMIT_LIST_BYTES)
        return error_set(error, ERROR_TOO_LARGE, "the list is past the limit of %d bytes",
                         LIMIT_LIST_BYTES);
    buffer_append_word(words, field->choices ? field->choices[choice] : item);
    return true;
}

/* Empty text is an empty list. */
static bool append_items(const struct field *field, const char *text, struct buffer *words,
                         struct error *error)
{
    AUTO_FREE char *copy = xstrdup(text);
    AUTO_BUFFER struct buffer longer = {0};

    buffer_append(&longer, words->data, words->length);
    for (char *rest = copy; rest;) {
        const char *item = strsep(&rest, field->separators ? field->separators : "");

        if (*item && !append_item(field, item, &longer, error))
            return false;
    }
    buffer_set(words, buffer_text(&longer), longer.length);
    return true;
}

bool field_bytes_from_text(const struct field *field, const char *text, struct buffer *bytes,
                           struct error *error)
{
    if (field->type == FIELD_REFS)
        return append_listed_refs(text, bytes, error);
    if (field->type == FIELD_COUNTS)
        return counts_from_text(field, text, bytes, error);
    if (field->type == FIELD_LIST)
        return append_items(field, text, bytes, error);
    if (!check(field, text, strlen(text), error))
        return false;
    if (field->type == FIELD_ENV) {
        size_t name_length = strcspn(text, "=");

        if (name_length == 0 || !text[name_length])
            return error_set(error, ERROR_INVALID, "\"%.80s\" is not NAME=VALUE", text);
        if (!text_is_utf8(text, name_length))
            return error_set(error, ERROR_INVALID, "the name in \"%.80s\" is not UTF-8", text);
    }
    if (field->type == FIELD_WORDS || field->type == FIELD_ENV)
        buffer_append_word(bytes, text);
    else
        buffer_set_text(bytes, text);
    return true;
}

static bool append_value(const struct field *field, const json_t *value, struct buffer *bytes,
                         struct error *error)
{
    size_t start = bytes->length;

    if (json_bytes_read(value, bytes))
        return check(field, bytes->data + start, bytes->length - start, error);
    if (json_is_object(value))
        return error_set(error, ERROR_INVALID,
                         "an object here must be {\"base64\": \"...\"}, with valid base64");
    return field_wrong_type(value, "a string", error);
}

static bool append_words(const struct field *field, const json_t *array, struct buffer *words,
                         struct error *error)
{
    if (!json_is_array(array))
        return field_wrong_type(array, "an array of strings", error);
    for (size_t i = 0; i < json_array_size(array); i++) {
        const json_t *item = json_array_get(array, i);

        if (field->type == FIELD_REFS && json_is_integer(item))
            buffer_printf(words, "%lld", json_integer_value(item));
        else if (!append_value(field, item, words, error))
            return error_prefix(error, "item %zu: ", i + 1);
        buffer_append(words, "", 1);
    }
    return true;
}

static bool append_list(const struct field *field, const json_t *value, struct buffer *words,
                        struct error *error)
{
    const struct field texts = {.type = FIELD_WORDS};
    AUTO_BUFFER struct buffer items = {0};

    if (json_is_string(value))
        return append_value(&texts, value, &items, error) &&
               append_items(field, buffer_text(&items), words, error);
    if (!append_words(&texts, value, &items, error))
        return false;
    WORDS_FOREACH (item, &items)
        if (!append_item(field, item, words, error))
            return false;
    return true;
}

static bool append_env(const struct field *field, const json_t *object, struct buffer *words,
                       struct error *error)
{
    const char *name;
    json_t *value;

    if (!json_is_object(object))
        return field_wrong_type(object, "an object of strings", error);
    json_object_foreach (json_iterable(object), name, value) {
        size_t length = strcspn(name, "=");

        if (length == 0 || name[length])
            return error_set(error, ERROR_INVALID,
                             "\"%.80s\" is not a variable's name; use one without =", name);
        buffer_append(words, name, length);
        buffer_append(words, "=", 1);
        if (!append_value(field, value, words, error))
            return error_prefix(error, "%.80s: ", name);
        buffer_append(words, "", 1);
    }
    return true;
}

bool field_bytes_from_json(const struct field *field, const json_t *value, struct buffer *bytes,
                           struct error *error)
{
    if (field->type == FIELD_WORDS || field->type == FIELD_REFS)
        return append_words(field, value, bytes, error);
    if (field->type == FIELD_ENV)
        return append_env(field, value, bytes, error);
    if (field->type == FIELD_COUNTS)
        return counts_from_json(field, value, bytes, error);
    if (field->type == FIELD_LIST)
        return append_list(field, value, bytes, error);
    return append_value(field, value, bytes, error);
}

static json_t *refs_to_json(const struct buffer *words)
{
    json_t *refs = json_array();

    WORDS_FOREACH (word, words) {
        const struct ref ref = ref_parse(word);
        const bool one_id = ref.kind == REF_IDS && ref.first == ref.last;

        json_array_append_new(refs, one_id ? json_integer(ref.first) : json_string(word));
    }
    return refs;
}

json_t *field_bytes_to_json(const struct field *field, const struct buffer *bytes)
{
    if (field->type == FIELD_REFS)
        return refs_to_json(bytes);
    if (field->type == FIELD_WORDS || field->type == FIELD_LIST)
        return json_words(bytes);
    if (field->type == FIELD_ENV)
        return json_env(bytes);
    if (field->type == FIELD_COUNTS)
        return counts_to_json(bytes);
    return json_bytes(buffer_text(bytes), bytes->length);
}
