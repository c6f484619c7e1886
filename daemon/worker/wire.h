/* How a worker's messages and its record are encoded. A worker can outlive the daemon that started
 * it, so the writer and the reader may be of different releases.
 *
 *   message   struct wire_header, fields
 *   field     struct wire_tag, bytes
 *
 * A reader skips a tag that it does not know, and takes a missing field for zero. So a new field
 * needs only a new tag, and no new version. Never reuse a tag, or change its type. Numbers are in
 * the machine's byte order. Only wire_encode_new() allocates, so a vfork child may call the rest.
 */
#pragma once

#include <stdint.h>
#include <sys/param.h>

#include "common/buffer.h"

#define WIRE_VERSION 2

/* Frozen: every version begins a message with these 24 bytes. */
struct wire_header {
    uint16_t version, type;
    uint32_t length; /* of the fields */
    int64_t job, attempt;
};

struct wire_tag {
    uint32_t number, length;
};

/* Where a field is in the struct that holds a message. That struct begins with its wire_header. */
struct wire_field {
    size_t offset, size;
    bool is_buffer;
};

struct wire_format {
    size_t size;                     /* of the struct */
    const struct wire_field *fields; /* indexed by tag */
    size_t count;
};

/* clang-format off */
/* A member with no pointer or padding in it. It is sent without its trailing zero bytes. */
#define WIRE_VALUE(type, member) {offsetof(type, member), sizeof(((type *)0)->member), false}
/* An array of char. Its last byte is never filled, so that the string always ends. */
#define WIRE_STRING(type, member) {offsetof(type, member), sizeof(((type *)0)->member) - 1, false}
/* A struct buffer. It is sent with a NUL after it, so that the reader need not copy it. */
#define WIRE_BUFFER(type, member) {offsetof(type, member), 0, true}
/* clang-format on */

/* Returns how many bytes at *data the field needs, which is 0 if it is zero or empty. */
static inline size_t wire_get(const struct wire_field *field, const void *message,
                              const char **data)
{
    struct buffer value = {.length = field->size};

    *data = (const char *)message + field->offset;
    while (value.length >= 32 && memcmp(*data + value.length - 32, (char[32]){0}, 32) == 0)
        value.length -= 32; /* most of a large member is zeros, and this is on each job's path */
    while (value.length > 0 && (*data)[value.length - 1] == 0)
        value.length--;
    if (field->is_buffer) {
        memcpy(&value, *data, sizeof value);
        *data = value.data;
    }
    return value.length;
}

/* Returns the size of the encoding. `out`, which may be NULL, holds it if `capacity` allows. */
static inline size_t wire_encode(const struct wire_format *format, const void *message, char *out,
                                 size_t capacity)
{
    struct wire_header header = *(const struct wire_header *)message;
    size_t size = sizeof header;

    for (uint32_t number = 0; number < format->count; number++) {
        const char *data;
        const size_t length = wire_get(&format->fields[number], message, &data);
        const struct wire_tag tag = {number, (uint32_t)length + format->fields[number].is_buffer};

        if (length == 0)
            continue;
        if (out && size + sizeof tag + tag.length <= capacity) {
            char *end = mempcpy(mempcpy(out + size, &tag, sizeof tag), data, length);
            memset(end, 0, tag.length - length);
        }
        size += sizeof tag + tag.length;
    }
    header.version = WIRE_VERSION;
    header.length = (uint32_t)(size - sizeof header);
    if (out && size <= capacity)
        memcpy(out, &header, sizeof header);
    return size;
}

/* The encoding, to be freed. No field is longer than its member, or than its buffer with a NUL, so
 * one pass is enough. */
static inline struct buffer wire_encode_new(const struct wire_format *format, const void *message)
{
    size_t room = format->size + format->count * sizeof(struct wire_tag);
    struct buffer out = {0};
    const char *data;

    for (size_t i = 0; i < format->count; i++)
        if (format->fields[i].is_buffer)
            room += wire_get(&format->fields[i], message, &data) + 1;
    buffer_commit(&out, wire_encode(format, message, buffer_reserve(&out, room), room));
    return out;
}

/* The header at the start of `bytes`; all zeros until the whole of it is there. */
static inline struct wire_header wire_peek(const struct buffer *bytes)
{
    struct wire_header header = {0};

    if (bytes->length >= sizeof header)
        memcpy(&header, bytes->data, sizeof header);
    return header;
}

/* How many bytes the first message takes, as far as those in `bytes` tell. */
static inline size_t wire_size(const struct buffer *bytes)
{
    return sizeof(struct wire_header) + MIN(wire_peek(bytes).length, INT32_MAX);
}

static inline bool wire_set(const struct wire_field *field, void *message, char *data,
                            size_t length)
{
    void *member = (char *)message + field->offset;

    if (!field->is_buffer)
        memcpy(member, data, MIN(length, field->size));
    else if (length > 0 && data[length - 1] == '\0')
        *(struct buffer *)member = (struct buffer){.data = data, .length = length - 1};
    else
        return false;
    return true;
}

/* Decodes the first message; false if it is cut short, malformed or of another version.
 * The header is set even then. Its buffers point into `bytes`, so never grow or free them. */
static inline bool wire_decode(const struct wire_format *format, const struct buffer *bytes,
                               void *message)
{
    const size_t size = wire_size(bytes);
    struct wire_tag tag;

    memset(message, 0, format->size);
    *(struct wire_header *)message = wire_peek(bytes);
    if (size > bytes->length || wire_peek(bytes).version != WIRE_VERSION)
        return false;
    for (size_t at = sizeof(struct wire_header); at < size; at += tag.length) {
        if (size - at < sizeof tag)
            return false;
        memcpy(&tag, bytes->data + at, sizeof tag);
        at += sizeof tag;
        if (tag.length > size - at ||
            (tag.number < format->count &&
             !wire_set(&format->fields[tag.number], message, bytes->data + at, tag.length)))
            return false;
    }
    return true;
}
