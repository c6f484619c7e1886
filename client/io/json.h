/* Reading the daemon's results. A value that is absent or null reads as "", 0 or false. */
#pragma once

#include "common/json.h"

/* Like json_array_foreach(), but it declares `item`. The outer loop only declares the index. */
#define ARRAY_FOREACH(item, array)                                                                 \
    for (size_t item##_at = 0, item##_once = 1; item##_once; item##_once = 0)                      \
        for (json_t * item; (item = json_array_get(array, item##_at)); item##_at++)

static inline bool json_has(const json_t *object, const char *key)
{
    const json_t *value = json_object_get(object, key);
    return value && !json_is_null(value);
}

static inline const char *json_get_text(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

static inline bool json_text_is(const json_t *object, const char *key, const char *text)
{
    return strcmp(json_get_text(object, key), text) == 0;
}

static inline json_int_t json_get_int(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

static inline bool json_get_bool(const json_t *object, const char *key)
{
    return json_is_true(json_object_get(object, key));
}

/* Milliseconds, from a value in seconds. */
static inline int64_t json_to_ms(const json_t *seconds)
{
    return (int64_t)(json_number_value(seconds) * 1000 + 0.5);
}

static inline int64_t json_get_ms(const json_t *object, const char *key)
{
    return json_to_ms(json_object_get(object, key));
}

static inline void json_set_int(json_t *object, const char *key, json_int_t value)
{
    json_object_set_new(object, key, json_integer(value));
}

static inline json_int_t json_int_at(const json_t *array, size_t index)
{
    return json_integer_value(json_array_get(array, index));
}

/* The bytes of a value that json_bytes() made. To be freed. */
static inline struct buffer json_to_buffer(const json_t *value)
{
    struct buffer bytes = {0};
    json_bytes_read(value, &bytes);
    return bytes;
}
