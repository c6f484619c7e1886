/* Durations (milliseconds), sizes (bytes) and times, as people write them. */
#pragma once

#include <stdint.h>

#include "common/error.h"

/* No bound: null in JSON, `none` or `unbounded` in text. */
#define UNBOUNDED INT64_MAX

struct short_text {
    char text[40];
};

bool duration_parse(const char *text, int64_t *ms, struct error *error);
bool size_parse(const char *text, int64_t *bytes, struct error *error);
/* TERM, SIGTERM, term or 15. */
bool signal_parse(const char *text, int *number, struct error *error);

struct short_text duration_format(int64_t ms);   /* 250ms, 1.5s, 1h30m */
struct short_text size_format(int64_t bytes);    /* 512B, 1.5MiB */
struct short_text time_format(int64_t epoch_ms); /* 2027-03-01T09:00:00.000Z */
struct short_text signal_format(int number);     /* SIGTERM */
