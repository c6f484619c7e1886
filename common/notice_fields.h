/* Who is told of an end, and when. A job has these among its own fields; a batch has them apart. */
#pragma once

#include "common/pool_fields.h"

#define NOTICE_ID(id, ...) NOTICE_##id,
enum notice_field { NOTICE_FIELDS(NOTICE_ID) };

struct notice_spec {
    uint64_t given;
    NOTICE_FIELDS(FIELD_MEMBER)
};

extern const struct field_table notice_fields;

/* Each of these borrows buffers, and frees none. */
struct notice_spec notice_spec_of_job(const struct job_spec *job);
void notice_spec_put_in_job(const struct notice_spec *spec, struct job_spec *job);
/* Fills in what `own` leaves open from a pool's defaults. A `notify_on` that comes with a notify or
 * a mail of its own does not change when the pool's other one is sent. */
struct notice_spec notice_spec_inherit(const struct notice_spec *own,
                                       const struct pool_settings *pool, bool scheduled);
/* Whether it has a notice sent by NOTICE_JOB_NOTIFY or NOTICE_JOB_MAIL on one of notice_triggers.
 */
bool notice_spec_wants(const struct notice_spec *spec, enum notice_field channel,
                       const char *trigger);
