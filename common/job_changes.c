#include "common/job_changes.h"

#include "common/env.h"

static const struct {
    enum job_field given, ruled_out;
} rivals[] = {
    {JOB_ARGV, JOB_COMMAND}, {JOB_ARGV, JOB_ARGS}, {JOB_COMMAND, JOB_ARGV}, {JOB_STDIN, JOB_UPLOAD},
    {JOB_UPLOAD, JOB_STDIN}, {JOB_DELAY, JOB_AT},  {JOB_AT, JOB_DELAY},
};

bool job_changes_unset(struct job_changes *changes, const struct buffer *names, struct error *error)
{
    WORDS_FOREACH (name, names) {
        const int field = field_find(&job_fields, name);

        if (field < 0) {
            fields_unknown(&(struct field_target){&job_fields, &changes->set}, 1, "", name, error);
            return error_prefix(error, "unset: unknown field ");
        }
        field_mark_given(changes->unset, (size_t)field);
    }
    return true;
}

size_t job_changes_count(const struct job_changes *changes)
{
    size_t count = 0;

    for (size_t field = 0; field < JOB_FIELD_COUNT; field++)
        count += job_changes_touch(changes, field);
    return count;
}

bool job_changes_suit_running(const struct job_changes *changes)
{
    const size_t live =
        job_changes_touch(changes, JOB_NAME) + job_changes_touch(changes, JOB_TIMEOUT);

    return job_changes_count(changes) == live;
}

/* To a user, an upload is the job's stdin. */
static bool is_dropped(const struct job_changes *changes, size_t field)
{
    for (size_t i = 0; i < COUNT_OF(rivals); i++)
        if (rivals[i].ruled_out == field && field_given(&changes->set, rivals[i].given))
            return true;
    return field_given(changes->unset, field) ||
           (field == JOB_UPLOAD && field_given(changes->unset, JOB_STDIN));
}

void job_changes_apply(const struct job_changes *changes, const struct job_spec *defaults,
                       struct job_spec *spec)
{
    struct job_spec set = changes->set;
    AUTO_BUFFER struct buffer env = {0};

    for (size_t field = 0; field < JOB_FIELD_COUNT; field++) {
        if (!is_dropped(changes, field))
            continue;
        field_reset(&job_fields, field, spec, defaults);
        if (field_given(defaults, field))
            field_mark_given(spec, field);
    }
    env_merge(&env, (const struct buffer *const[]){&spec->env, &set.env}, 2);
    set.env = env;
    fields_overlay(&job_fields, spec, &set);
}
