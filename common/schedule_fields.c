#include "common/schedule_fields.h"

#define AT(member) offsetof(struct schedule_spec, member)

static const char *const missed_choices[] = {"once", "all", "skip", NULL};
static const char *const failure_choices[] = {"continue", "stop", NULL};

static const struct field fields[] = {
    [SCHEDULE_EVERY] = {"every", FIELD_DURATION, AT(every), .min = 1,
                        .help = "Run at this fixed rate"},
    [SCHEDULE_FIXED_DELAY] = {"fixed_delay", FIELD_DURATION, AT(fixed_delay), .min = 1,
                              .help = "Run this long after the last run ended"},
    [SCHEDULE_CRON] = {"cron", FIELD_LABEL, AT(cron),
                       .help = "Run at the times of a crontab expression"},
    [SCHEDULE_TIMEZONE] = {"timezone", FIELD_LABEL, AT(timezone),
                           .help = "The zone for cron, if not the machine's"},
    [SCHEDULE_INITIAL_DELAY] = {"initial_delay", FIELD_DURATION, AT(initial_delay),
                                .fallback = "0s",
                                .help = "The wait before the first run; not for cron"},
    [SCHEDULE_MISSED] = {"missed", FIELD_CHOICE, AT(missed), .choices = missed_choices,
                         .fallback = "once", .help = "Which missed runs are made up"},
    [SCHEDULE_ON_FAILURE] = {"on_failure", FIELD_CHOICE, AT(on_failure), .choices = failure_choices,
                             .fallback = "continue",
                             .help = "What a failed run does to the series"},
    [SCHEDULE_USER] = {"user", FIELD_LABEL, AT(user),
                       .help = "For root: the user that the runs run as"},
};

const struct field_table schedule_fields = FIELD_TABLE(fields);

bool schedule_check_job_field(const struct job_spec *job, size_t index, struct error *error)
{
    if (index == JOB_BATCH && job->batch.length && !field_check_name(job->batch.data, error))
        return error_prefix(error, "batch: ");
    if (!((SCHEDULE_UNFIT_FIELDS & job->given) >> index & 1))
        return true;
    const char *why = index == JOB_NAME    ? "each run has the schedule's name"
                      : index == JOB_KEY   ? "each run is a new job"
                      : index == JOB_DELAY ? "use initial_delay"
                      : index == JOB_HOLD  ? "pause it instead"
                                           : "its timing alone says when it runs";
    return error_set(error, ERROR_INVALID, "%s: does not go with a schedule; %s",
                     job_fields.fields[index].name, why);
}
