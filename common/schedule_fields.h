/* What a schedule has besides the job that it runs. */
#pragma once

#include <limits.h>

#include "common/job_fields.h"

/* clang-format off */
#define SCHEDULE_FIELDS(ROW) \
    ROW(SCHEDULE_EVERY, "every", FIELD_DURATION, every, .min = 1, .tags = TAG_UNIMPORTED, \
        .help = "Run at this fixed rate") \
    ROW(SCHEDULE_FIXED_DELAY, "fixed_delay", FIELD_DURATION, fixed_delay, .min = 1, \
        .tags = TAG_UNIMPORTED, .help = "Run this long after the last run ended") \
    ROW(SCHEDULE_CRON, "cron", FIELD_LABEL, cron, .tags = TAG_UNIMPORTED, \
        .help = "Run at the times of a crontab expression, or at @reboot") \
    ROW(SCHEDULE_TIMEZONE, "timezone", FIELD_LABEL, timezone, \
        .help = "The zone for cron, if not the machine's") \
    ROW(SCHEDULE_INITIAL_DELAY, "initial_delay", FIELD_DURATION, initial_delay, .fallback = "0s", \
        .tags = TAG_UNIMPORTED, .help = "The wait before the first run; not for cron") \
    ROW(SCHEDULE_MISSED, "missed", FIELD_CHOICE, missed, .fallback = "once", \
        .choices = FIELD_CHOICES("once", "all", "skip"), .help = "Which missed runs are made up") \
    ROW(SCHEDULE_ON_FAILURE, "on_failure", FIELD_CHOICE, on_failure, .fallback = "continue", \
        .choices = FIELD_CHOICES("continue", "stop"), \
        .help = "What a failed run does to the series") \
    ROW(SCHEDULE_USER, "user", FIELD_LABEL, user, \
        .help = "For root: the user that the runs run as") \
    ROW(SCHEDULE_JITTER, "jitter", FIELD_DURATION, jitter, .fallback = "0s", \
        .help = "Put its times off by a steady part of this") \
    ROW(SCHEDULE_ORIGIN, "origin", FIELD_BYTES, origin, .max = PATH_MAX, .tags = TAG_NO_FLAG, \
        .help = "The crontab that it was imported from")
/* clang-format on */

enum schedule_field { SCHEDULE_FIELDS(FIELD_ID) };
enum { MAKE_UP_ONCE, MAKE_UP_ALL, MAKE_UP_NONE };
enum { ON_FAILURE_CONTINUE, ON_FAILURE_STOP };

struct schedule_spec {
    uint64_t given;
    SCHEDULE_FIELDS(FIELD_MEMBER)
};

extern const struct field_table schedule_fields;

/* Fails, with the reason, if the job gives this field although it has TAG_UNSCHEDULED, or if the
 * field is the batch and names a numbered one. */
bool schedule_check_job_field(const struct job_spec *job, size_t index, struct error *error);
