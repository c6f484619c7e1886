#include "daemon/engine/ceilings.h"

#include <stdio.h>
#include <sys/param.h>

#include "common/outcome.h"

static struct short_text number_format(int64_t number)
{
    struct short_text shown;
    snprintf(shown.text, sizeof(shown.text), "%lld", (long long)number);
    return shown;
}

/* Processes that are kept are neither timed nor measured. */
static const char *ceiling_against_keep(const struct pool_settings *settings)
{
    return settings->ceilings.timeout != UNBOUNDED  ? "timeout"
           : settings->ceilings.memory != UNBOUNDED ? "memory"
                                                    : NULL;
}

bool ceilings_check(int64_t uid, const struct hosted_pool *pool, const struct job_spec *spec,
                    struct error *error)
{
    const struct pool_settings *settings = &pool->settings;
    const struct {
        enum job_field field;
        int64_t asked, most;
        struct short_text (*format)(int64_t number);
    } rows[] = {
        {JOB_TIMEOUT, spec->timeout, settings->ceilings.timeout, duration_format},
        {JOB_CPUS, spec->cpus, settings->ceilings.cpus, amount_format},
        {JOB_MEMORY, spec->memory, settings->ceilings.memory, size_format},
        {JOB_GPUS, spec->gpus, settings->ceilings.gpus, amount_format},
        {JOB_PRIORITY, spec->priority, settings->ceilings.priority, number_format},
        {JOB_MAX_OUTPUT, spec->max_output, settings->ceilings.max_output, size_format},
    };
    for (size_t i = 0; uid != 0 && i < COUNT_OF(rows); i++) {
        const char *name = job_fields.fields[rows[i].field].name;
        if (field_given(spec, rows[i].field) && rows[i].asked > rows[i].most)
            return error_set(error, ERROR_CEILING,
                             "%s: only root may ask for more than %s, the ceilings.%s of pool %s",
                             name, rows[i].format(rows[i].most).text, name, pool->name);
    }
    return uid == 0 || spec->leftovers != LEFTOVERS_KEEP || !ceiling_against_keep(settings) ||
           error_set(error, ERROR_CEILING,
                     "leftovers: kept processes would escape the ceilings.%s of pool %s; use "
                     "--leftovers wait, or kill",
                     ceiling_against_keep(settings), pool->name);
}

bool ceilings_have_room(int64_t uid, const struct hosted_pool *pool)
{
    if (uid == 0 || pool->settings.ceilings.queued_per_user == UNBOUNDED)
        return true;
    const struct pool_user *user =
        turns_find_user(dispatcher_turns(pool->core.dispatcher), (uint32_t)uid);
    return !user || user->unstarted < pool->settings.ceilings.queued_per_user;
}

bool ceilings_check_room(int64_t uid, const struct hosted_pool *pool, struct error *error)
{
    return ceilings_have_room(uid, pool) ||
           error_set(error, ERROR_CEILING,
                     "one user may have only %lld queued or waiting at once, the "
                     "ceilings.queued_per_user of pool %s",
                     (long long)pool->settings.ceilings.queued_per_user, pool->name);
}

bool ceilings_bind(int64_t uid, const struct hosted_pool *pool)
{
    const struct pool_settings *settings = &pool->settings;
    return uid != 0 &&
           (ceiling_against_keep(settings) || settings->ceilings.max_output != UNBOUNDED ||
            settings->ceilings.running_per_user != UNBOUNDED);
}

void ceilings_lower(const struct hosted_pool *pool, struct job *job)
{
    struct job_spec *spec = &job->spec;
    if (!ceilings_bind(job->uid, pool))
        return;
    spec->timeout = MIN(spec->timeout, pool->settings.ceilings.timeout);
    spec->max_output = MIN(spec->max_output, pool->settings.ceilings.max_output);
    if (spec->leftovers == LEFTOVERS_KEEP && ceiling_against_keep(&pool->settings))
        spec->leftovers = LEFTOVERS_WAIT;
}

int64_t ceilings_memory(int64_t uid, const struct hosted_pool *pool)
{
    return uid == 0 ? UNBOUNDED : pool->settings.ceilings.memory;
}

int64_t ceilings_time(const struct hosted_pool *pool, const struct job *job)
{
    return job->uid == 0 ? UNBOUNDED : MAX(pool->settings.ceilings.timeout, job->spec.timeout);
}
