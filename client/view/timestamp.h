/* Times, as tables show them. */
#pragma once

#include <jansson.h>

#include "common/units.h"

/* Epoch milliseconds from an RFC 3339 value, or from the one under `key`; 0 if it is null. */
int64_t timestamp_read(const json_t *time);
int64_t json_get_time(const json_t *object, const char *key);
/* In the local zone, by a format of strftime(). */
struct short_text timestamp_local(int64_t ms, const char *format)
    __attribute__((format(strftime, 2, 0)));
/* The time under `key` in local time, 2027-03-01 09:00:00; "" if it is null. */
struct short_text timestamp_format(const json_t *object, const char *key);
/* The same, with the time alone if it is today, and else without the seconds. */
struct short_text timestamp_brief(const json_t *object, const char *key);
/* Fri 2027-03-05 20:00:00 CET */
struct short_text timestamp_with_day(int64_t ms);
/* A duration, rounded to what a reader cares about. */
struct short_text elapsed_format(int64_t ms);
