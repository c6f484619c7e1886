/* How poold's values look in JSON. Every json_t returned is a new reference. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

#include "common/buffer.h"

/* A string, or {"base64": ...} for bytes that are not UTF-8 or hold a NUL. */
json_t *json_bytes(const char *data, size_t length);
/* Appends either form to `out`. False if the value is neither. */
bool json_bytes_read(const json_t *value, struct buffer *out);
/* An array of byte values, from words. */
json_t *json_words(const struct buffer *words);
/* An object of byte values, from K=V words. Names that are not UTF-8 are left out. */
json_t *json_env(const struct buffer *words);
/* A sentence for people, escaped by text_escape(); null for NULL or "". */
json_t *json_sentence(const char *text);
/* Seconds, as an integer when whole; null for UNBOUNDED. */
json_t *json_seconds(int64_t ms);
/* RFC 3339; null for 0. */
json_t *json_time(int64_t epoch_ms);

/* The same value, borrowed, for jansson's loops: they change nothing, but take no const. */
json_t *json_iterable(const json_t *value);

/* Appends the value compactly; the second adds a newline. */
void json_append(struct buffer *out, const json_t *value);
void json_append_line(struct buffer *out, const json_t *value);
