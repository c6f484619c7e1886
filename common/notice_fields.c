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

void notice_spec_put_in_job(const struct notice_spec *spec, struct job_spec *job)
{
#define PUT(id, name, type, member, ...)                                                           \
    job->member = spec->member;                                                                    \
    (field_given(spec, NOTICE_##id) ? field_mark_given : field_clear_given)(job, id);
    NOTICE_FIELDS(PUT)
}

/* When `spec` has that one sent, or NULL if it does not say. */
static const struct buffer *triggers_of(const struct notice_spec *spec, enum notice_field channel)
{
    if (channel == NOTICE_JOB_MAIL && field_given(spec, NOTICE_JOB_MAIL_ON))
        return &spec->mail_on;
    return field_given(spec, NOTICE_JOB_NOTIFY_ON) ? &spec->notify_on : NULL;
}

static const struct buffer *choose_triggers(const struct notice_spec *own,
                                            const struct notice_spec *pool,
                                            enum notice_field channel, bool scheduled)
{
    static char words[] = "failure\0success";
    static const struct buffer failure = {words, .length = sizeof "failure"};
    static const struct buffer any_end = {words, .length = sizeof words};
    const bool is_ours = field_given(own, channel) || (!own->notify.length && !own->mail.length) ||
                         (channel == NOTICE_JOB_MAIL && field_given(own, NOTICE_JOB_MAIL_ON));

    if (is_ours && triggers_of(own, channel))
        return triggers_of(own, channel);
    if (triggers_of(pool, channel))
        return triggers_of(pool, channel);
    return scheduled ? &failure : &any_end;
}

struct notice_spec notice_spec_inherit(const struct notice_spec *own,
                                       const struct pool_settings *pool, bool scheduled)
{
    struct job_spec job = {0};

    pool_settings_fill_job(pool, &job);
    const struct notice_spec defaults = notice_spec_of_job(&job);
    struct notice_spec spec = defaults;

    fields_borrow(&notice_fields, &spec, own);
    if (!spec.notify.length && !spec.mail.length)
        return spec;
    spec.mail_on = *choose_triggers(own, &defaults, NOTICE_JOB_MAIL, scheduled);
    spec.notify_on = spec.notify.length
                         ? *choose_triggers(own, &defaults, NOTICE_JOB_NOTIFY, scheduled)
                         : spec.mail_on;
    field_mark_given(&spec, NOTICE_JOB_NOTIFY_ON);
    (buffer_equal(&spec.mail_on, &spec.notify_on) ? field_clear_given
                                                  : field_mark_given)(&spec, NOTICE_JOB_MAIL_ON);
    return spec;
}

bool notice_spec_wants(const struct notice_spec *spec, enum notice_field channel,
                       const char *trigger)
{
    const struct buffer *triggers = triggers_of(spec, channel);

    if ((channel == NOTICE_JOB_MAIL ? spec->mail : spec->notify).length == 0)
        return false;
    if (!triggers)
        return strcmp(trigger, "failure") == 0 || strcmp(trigger, "success") == 0;
    return buffer_has_word(triggers, trigger);
}
