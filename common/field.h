/* A field is described once, in a table that JSON, YAML, flags and output all read.
 *
 * A record is the struct that a table fills. Its first member is `uint64_t given`, in which bit N
 * says that the table's Nth field was set. Where a table may pass 64 fields it is an array instead,
 * of FIELD_GIVEN_WORDS(). A zeroed record has nothing given. */
#pragma once

#include "common/field_value.h"

struct field_table {
    const struct field *fields;
    size_t count;
};

#define FIELD_TABLE(array)                                                                         \
    {                                                                                              \
        (array), COUNT_OF(array)                                                                   \
    }
#define FIELD_CHOICES(...) ((const char *const[]){__VA_ARGS__, NULL})
#define FIELD_GIVEN_WORDS(count) (((count) + 63) / 64)

/* A large table is a macro that lists ROW(id, name, type, member, options...), where the options
 * are members of struct field. As ROW, these make its enum and the members of its record. */
#define FIELD_ID(id, ...) id,
#define FIELD_MEMBER(id, name, type, member, ...)                                                  \
    __typeof__(__builtin_choose_expr(type < FIELD_NAME, (int64_t)0, (struct buffer){0})) member;
#define FIELD_SKIP(...)

static inline bool field_given(const void *record, size_t index)
{
    return ((const uint64_t *)record)[index / 64] >> index % 64 & 1;
}

static inline void field_mark_given(void *record, size_t index)
{
    ((uint64_t *)record)[index / 64] |= UINT64_C(1) << index % 64;
}

/* Leaves the value as it is. */
static inline void field_clear_given(void *record, size_t index)
{
    ((uint64_t *)record)[index / 64] &= ~(UINT64_C(1) << index % 64);
}

/* The index of a field, or -1. */
int field_find(const struct field_table *table, const char *name);
/* Whether fields are nested under this name: "worker", "worker.limits". */
bool field_is_group(const struct field_table *table, const char *name);

/* Check one value, store it and mark it given. A failure leaves the record alone, with a message
 * that names the field and says what is allowed. Text is a flag's value or a YAML scalar; for
 * the types that are kept as words, it adds to them. */
bool field_read_json(const struct field_table *table, size_t index, const json_t *value,
                     void *record, struct error *error);
bool field_read_text(const struct field_table *table, size_t index, const char *text, void *record,
                     struct error *error);
/* The value, which field_read_json() reads back; null if it is neither given nor has a default.
 * Defaults are taken from the record, as fields_default() left them. */
json_t *field_to_json(const struct field_table *table, size_t index, const void *record);

/* One table and the record that it fills. */
struct field_target {
    const struct field_table *table;
    void *record;
};

/* Reads every member of `object` (NULL is empty) into the target that knows it. An unknown
 * member is an error that names the nearest known one; so is a missing required field. */
bool fields_read(const json_t *object, const struct field_target *targets, size_t target_count,
                 struct error *error);
/* Fails with `"key"; ` and what was probably meant. `prefix` is "" or a group with its dot. */
bool fields_unknown(const struct field_target *targets, size_t target_count, const char *prefix,
                    const char *key, struct error *error);
/* Adds the given fields to `object`, or all of them, nested by their dotted names. */
void fields_write_given(const struct field_table *table, const void *record, json_t *object);
void fields_write_all(const struct field_table *table, const void *record, json_t *object);
/* The same for one field. */
void field_write(const struct field_table *table, size_t index, const void *record, json_t *object);
size_t fields_count_given(const struct field_table *table, const void *record);
/* Sets each field that is not given to its default, and leaves it not given. */
void fields_default(const struct field_table *table, void *record);
/* Sets one field to a copy of its value in `defaults`, and leaves it not given. */
void field_reset(const struct field_table *table, size_t index, void *record, const void *defaults);
/* Copies the given fields of `from` over `onto`. */
void fields_overlay(const struct field_table *table, void *onto, const void *from);
/* The same without copying: `onto` then borrows from `from`, and is not to be freed. */
void fields_borrow(const struct field_table *table, void *onto, const void *from);
/* The memory that the record's buffers hold. */
size_t fields_bytes(const struct field_table *table, const void *record);
/* Frees the record's buffers and leaves nothing given. */
void fields_free(const struct field_table *table, void *record);
