/* Storing fields in records. */
#include "common/field.h"

#include <stdlib.h>

static void *member(const struct field *field, void *record)
{
    return (char *)record + field->offset;
}

static const void *const_member(const struct field *field, const void *record)
{
    return (const char *)record + field->offset;
}

static bool finish_read(bool read, const struct field *field, size_t index, void *record,
                        struct error *error)
{
    if (!read)
        return error_prefix(error, "%s: ", field->name);
    field_mark_given(record, index);
    return true;
}

int field_find(const struct field_table *table, const char *name)
{
    for (size_t i = 0; i < table->count; i++)
        if (*table->fields[i].name == *name && strcmp(table->fields[i].name, name) == 0)
            return (int)i;
    return -1;
}

static bool store_json(const struct field *field, const json_t *value, void *record,
                       struct error *error)
{
    struct buffer bytes = {0};

    if (field_is_number(field))
        return field_number_from_json(field, value, member(field, record), error);
    if (field->type == FIELD_JSON) {
        *(const json_t **)member(field, record) = value;
        return true;
    }
    if (!field_bytes_from_json(field, value, &bytes, error)) {
        buffer_free(&bytes);
        return false;
    }
    buffer_free(member(field, record));
    *(struct buffer *)member(field, record) = bytes;
    return true;
}

bool field_read_json(const struct field_table *table, size_t index, const json_t *value,
                     void *record, struct error *error)
{
    const struct field *field = &table->fields[index];

    if (!value || (json_is_null(value) && !field->unbounded))
        return true;
    return finish_read(store_json(field, value, record, error), field, index, record, error);
}

static bool store_text(const struct field *field, const char *text, void *record,
                       struct error *error)
{
    if (field_is_number(field))
        return field_number_from_text(field, text, member(field, record), error);
    if (field->type == FIELD_JSON)
        return error_set(error, ERROR_INVALID, "can only be given in JSON");
    return field_bytes_from_text(field, text, member(field, record), error);
}

bool field_read_text(const struct field_table *table, size_t index, const char *text, void *record,
                     struct error *error)
{
    const struct field *field = &table->fields[index];

    return finish_read(store_text(field, text, record, error), field, index, record, error);
}

json_t *field_to_json(const struct field_table *table, size_t index, const void *record)
{
    const struct field *field = &table->fields[index];
    const void *value = const_member(field, record);

    if (!field_given(record, index) && !field->fallback && !field->derived)
        return json_null();
    if (field_is_number(field))
        return field_number_to_json(field, *(const int64_t *)value);
    if (field->type == FIELD_JSON)
        return json_deep_copy(*(const json_t *const *)value);
    return field_bytes_to_json(field, value);
}

size_t fields_count_given(const struct field_table *table, const void *record)
{
    size_t count = 0;

    for (size_t i = 0; i < table->count; i++)
        count += field_given(record, i);
    return count;
}

void fields_default(const struct field_table *table, void *record)
{
    struct error error;

    for (size_t i = 0; i < table->count; i++) {
        const struct field *field = &table->fields[i];

        if (field->fallback && !field_given(record, i) &&
            !store_text(field, field->fallback, record, &error))
            abort(); /* the table is wrong */
    }
}

void field_reset(const struct field_table *table, size_t index, void *record, const void *defaults)
{
    const struct field *field = &table->fields[index];
    const struct buffer *bytes = const_member(field, defaults);

    field_clear_given(record, index);
    if (field_is_number(field))
        *(int64_t *)member(field, record) = *(const int64_t *)const_member(field, defaults);
    else if (bytes->length > 0)
        buffer_set(member(field, record), bytes->data, bytes->length);
    else
        buffer_free(member(field, record));
}

static void overlay(const struct field_table *table, void *onto, const void *from, bool copy)
{
    for (size_t i = 0; i < table->count; i++) {
        const struct field *field = &table->fields[i];
        const void *value = const_member(field, from);

        if (!field_given(from, i))
            continue;
        if (field_is_number(field))
            *(int64_t *)member(field, onto) = *(const int64_t *)value;
        else if (field->type == FIELD_JSON)
            *(const json_t **)member(field, onto) = *(const json_t *const *)value;
        else if (copy)
            buffer_set(member(field, onto), buffer_text(value),
                       ((const struct buffer *)value)->length);
        else
            *(struct buffer *)member(field, onto) = *(const struct buffer *)value;
        field_mark_given(onto, i);
    }
}

void fields_overlay(const struct field_table *table, void *onto, const void *from)
{
    overlay(table, onto, from, true);
}

void fields_borrow(const struct field_table *table, void *onto, const void *from)
{
    overlay(table, onto, from, false);
}

size_t fields_bytes(const struct field_table *table, const void *record)
{
    size_t bytes = 0;

    for (const struct field *field = table->fields; field < table->fields + table->count; field++)
        if (!field_is_number(field) && field->type != FIELD_JSON)
            bytes += ((const struct buffer *)const_member(field, record))->capacity;
    return bytes;
}

void fields_free(const struct field_table *table, void *record)
{
    for (size_t i = 0; i < table->count; i++) {
        const struct field *field = &table->fields[i];

        if (!field_is_number(field) && field->type != FIELD_JSON)
            buffer_free(member(field, record));
    }
    memset(record, 0, FIELD_GIVEN_WORDS(table->count) * sizeof(uint64_t));
}
