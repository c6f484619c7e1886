#include "common/schedule_fields.h"

#define ROW(id, name, type, member, ...)                                                           \
    {name, type, offsetof(struct schedule_spec, member), __VA_ARGS__},

static const struct field fields[] = {SCHEDULE_FIELDS(ROW)};

const struct field_table schedule_fields = FIELD_TABLE(fields);

bool schedule_check_job_field(const struct job_spec *job, size_t index, struct error *error)
{
    if (index == JOB_BATCH && job->batch.length && !field_check_name(job->batch.data, error))
        return error_prefix(error, "batch: ");
    if (!field_given(job, index) || !(job_fields.fields[index].tags & TAG_UNSCHEDULED))
        return true;
    const char *why = index == JOB_NAME    ? "each run has the schedule's name"
                      : index == JOB_KEY   ? "each run is a new job"
                      : index == JOB_DELAY ? "use initial_delay"
                      : index == JOB_HOLD  ? "pause it instead"
                                           : "its timing alone says when it runs";
    return error_set(error, ERROR_INVALID, "%s: does not go with a schedule; %s",
                     job_fields.fields[index].name, why);
}
