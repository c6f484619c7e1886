/* Times, as tables show them. */
#pragma once

#include <jansson.h>

#include "common/buffer.h"
#include "common/units.h"

/* Epoch milliseconds from a time, or from a member that holds one; 0 if it is null. */
int64_t timestamp_read(const json_t *time);
int64_t json_get_time(const json_t *object, const char *name);
/* The member in local time, 2027-03-01 09:00:00; "" if it is null. */
struct short_text timestamp_format(const json_t *object, const char *name);
/* The same, with the time alone if it is today, and else without the seconds. */
struct short_text timestamp_brief(const json_t *object, const char *name);
/* Fri 2027-03-05 20:00:00 CET */
struct short_text timestamp_with_day(int64_t ms);
/* Appends a sentence of the daemon's, with its times made local. */
void timestamp_localize(struct buffer *out, const char *sentence);
/* A duration, rounded to what a reader cares about. */
struct short_text elapsed_format(int64_t ms);
