/* What a schedule has besides the job that it runs. */
#pragma once

#include "common/job_fields.h"

/* In the order of schedule_fields. */
enum schedule_field {
    SCHEDULE_EVERY,
    SCHEDULE_FIXED_DELAY,
    SCHEDULE_CRON,
    SCHEDULE_TIMEZONE,
    SCHEDULE_INITIAL_DELAY,
    SCHEDULE_MISSED,
    SCHEDULE_ON_FAILURE,
    SCHEDULE_USER,
};

enum { MAKE_UP_ONCE, MAKE_UP_ALL, MAKE_UP_NONE };
enum { ON_FAILURE_CONTINUE, ON_FAILURE_STOP };

struct schedule_spec {
    uint64_t given;
    int64_t every, fixed_delay;
    struct buffer cron, timezone;
    int64_t initial_delay;
    int64_t missed, on_failure;
    struct buffer user;
};

extern const struct field_table schedule_fields;

/* The job fields that a schedule cannot have. */
#define SCHEDULE_UNFIT_FIELDS                                                                      \
    (UINT64_C(1) << JOB_NAME | UINT64_C(1) << JOB_KEY | UINT64_C(1) << JOB_AFTER |                 \
     UINT64_C(1) << JOB_AFTER_ANY | UINT64_C(1) << JOB_HOLD | UINT64_C(1) << JOB_DELAY |           \
     UINT64_C(1) << JOB_AT)

/* Fails, with the reason, if this field is one of them and is given, or is a numbered batch. */
bool schedule_check_job_field(const struct job_spec *job, size_t index, struct error *error);
