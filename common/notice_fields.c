#include "common/notice_fields.h"

#include "common/limits.h"

#define ROW(id, name, type, member, fallback, ...)                                                 \
    {name, type, offsetof(struct notice_spec, member), __VA_ARGS__},

static const struct field fields[] = {NOTICE_FIELDS(ROW)};

const struct field_table notice_fields = FIELD_TABLE(fields);

struct notice_spec notice_spec_of_job(const struct job_spec *job)
{
    struct notice_spec spec = {0};

#define BORROW(id, name, type, member, ...)                                                        \
    spec.member = job->member;                                                                     \
    spec.given |= (uint64_t)field_given(job, id) << NOTICE_##id;
    NOTICE_FIELDS(BORROW)
    return spec;
}

void notice_spec_clear_job(struct job_spec *job)
{
#define CLEAR(id, name, type, member, ...)                                                         \
    job->member = (struct buffer){0};                                                              \
    field_clear_given(job, id);
    NOTICE_FIELDS(CLEAR)
}
