#include "common/json.h"

#include "common/base64.h"
#include "common/text.h"
#include "common/units.h"

/* Enough digits for any duration in milliseconds, and too few to show 0.1's binary error. */
#define LINE_FLAGS (JSON_COMPACT | JSON_ENCODE_ANY | JSON_REAL_PRECISION(15))

json_t *json_bytes(const char *data, size_t length)
{
    if (text_is_utf8(data, length))
        return xcheck(json_stringn_nocheck(length > 0 ? data : "", length));

    size_t size = (length + 2) / 3 * 4 + 1;
    AUTO_FREE char *encoded = xreallocarray(NULL, size, 1);
    json_t *object = xcheck(json_object());

    base64_encode(data, length, encoded, size);
    json_object_set_new_nocheck(object, "base64", json_stringn_nocheck(encoded, size - 1));
    return object;
}

bool json_bytes_read(const json_t *value, struct buffer *out)
{
    if (json_is_string(value)) {
        buffer_append(out, json_string_value(value), json_string_length(value));
        return true;
    }

    const json_t *member = json_object_get(value, "base64");
    const char *encoded = json_string_value(member);

    if (!encoded || json_object_size(value) != 1 || strlen(encoded) != json_string_length(member))
        return false;
    size_t size = json_string_length(member) / 4 * 3 + 3;
    int length = base64_decode(encoded, buffer_reserve(out, size), size);

    buffer_commit(out, length < 0 ? 0 : (size_t)length);
    return length >= 0;
}

json_t *json_words(const struct buffer *words)
{
    json_t *array = xcheck(json_array());

    WORDS_FOREACH (word, words)
        json_array_append_new(array, json_bytes(word, strlen(word)));
    return array;
}

json_t *json_env(const struct buffer *words)
{
    json_t *object = xcheck(json_object());
    AUTO_BUFFER struct buffer name = {0};

    WORDS_FOREACH (word, words) {
        size_t name_length = strcspn(word, "=");
        const char *value = word + name_length + 1;

        if (name_length == 0 || word[name_length] != '=' || !text_is_utf8(word, name_length))
            continue;
        buffer_clear(&name);
        buffer_append(&name, word, name_length);
        json_object_set_new_nocheck(object, name.data, json_bytes(value, strlen(value)));
    }
    return object;
}

json_t *json_sentence(const char *text)
{
    AUTO_BUFFER struct buffer escaped = {0};

    if (!text || !*text)
        return json_null();
    text_escape(&escaped, text, strlen(text));
    return xcheck(json_stringn_nocheck(escaped.data, escaped.length));
}

json_t *json_seconds(int64_t ms)
{
    if (ms == UNBOUNDED)
        return json_null();
    return xcheck(ms % 1000 == 0 ? json_integer(ms / 1000) : json_real((double)ms / 1000));
}

json_t *json_time(int64_t epoch_ms)
{
    return epoch_ms == 0 ? json_null() : xcheck(json_string_nocheck(time_format(epoch_ms).text));
}

json_t *json_iterable(const json_t *value)
{
    union {
        const json_t *given;
        json_t *iterable;
    } same = {value};

    return same.iterable;
}

static int append_piece(const char *piece, size_t length, void *out)
{
    buffer_append(out, piece, length);
    return 0;
}

void json_append(struct buffer *out, const json_t *value)
{
    json_dump_callback(value, append_piece, out, LINE_FLAGS);
}

void json_append_line(struct buffer *out, const json_t *value)
{
    json_append(out, value);
    buffer_append(out, "\n", 1);
}
