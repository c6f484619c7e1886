/* Parsing and formatting durations (milliseconds), sizes (bytes), amounts (thousandths), rates
 * (times an hour), times, signals and CPU lists. */
#pragma once

#include <sched.h>
#include <stdint.h>

#include "common/error.h"

/* No bound: null in JSON, `none` or `unbounded` in text. */
#define UNBOUNDED INT64_MAX

/* For poold to work out: `auto`. */
#define AUTOMATIC (-1)

#define AMOUNT_ONE 1000
#define AMOUNT_MAX (INT64_C(1000000) * AMOUNT_ONE)
#define RATE_MAX (INT64_C(100000) * 3600)

/* A century and an exbibyte: adding a few of them to a time or an offset cannot overflow. */
#define DURATION_MAX (INT64_C(36500) * 24 * 60 * 60 * 1000)
#define SIZE_MAX_BYTES (INT64_C(1) << 60)

struct short_text {
    char text[40];
};

bool duration_parse(const char *text, int64_t *ms, struct error *error);
bool size_parse(const char *text, int64_t *bytes, struct error *error);
/* 4 or 0.5 */
bool amount_parse(const char *text, int64_t *thousandths, struct error *error);
/* 10/s, 30/min or 100/h */
bool rate_parse(const char *text, int64_t *an_hour, struct error *error);
/* TERM, SIGTERM, term or 15. */
bool signal_parse(const char *text, int *number, struct error *error);
/* 0-3,8 */
bool cpus_parse(const char *text, cpu_set_t *cpus, struct error *error);
/* Rounds to the nearest whole number, but never a positive amount to 0. For 0 <= amount < 2^63. */
int64_t units_round(double amount);

struct short_text duration_format(int64_t ms); /* 250ms, 1.5s, 1h30m */
struct short_text size_format(int64_t bytes);  /* 512B, 1.5MiB */
struct short_text amount_format(int64_t thousandths);
struct short_text rate_format(int64_t an_hour);
struct short_text time_format(int64_t epoch_ms); /* 2027-03-01T09:00:00.000Z */
struct short_text signal_format(int number);     /* SIGTERM */
