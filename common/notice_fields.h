/* Who is told of an end, and when. A job has these among its own fields; a batch has them apart. */
#pragma once

#include "common/job_fields.h"

#define NOTICE_ID(id, ...) NOTICE_##id,
enum notice_field { NOTICE_FIELDS(NOTICE_ID) };

struct notice_spec {
    uint64_t given;
    NOTICE_FIELDS(FIELD_MEMBER)
};

extern const struct field_table notice_fields;

/* The job's. It borrows their buffers. */
struct notice_spec notice_spec_of_job(const struct job_spec *job);
/* Takes them from a job that only borrows them. */
void notice_spec_clear_job(struct job_spec *job);
