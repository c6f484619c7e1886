#include "daemon/backend/local/run_request.h"

#include <linux/ioprio.h>

#include "common/env.h"

#define IO_LEVEL_DEFAULT 4

static struct rlimit limit_of(int resource, int64_t value)
{
    if (value == UNBOUNDED)
        return (struct rlimit){RLIM_INFINITY, RLIM_INFINITY};
    if (resource != RLIMIT_CPU)
        return (struct rlimit){(rlim_t)value, (rlim_t)value};
    /* The hard limit is a second later, so that the job dies of SIGXCPU, which names the cause. */
    const rlim_t seconds = (rlim_t)((value + 999) / 1000);
    return (struct rlimit){seconds, seconds + 1};
}

static void set_limits(struct request *run, const struct pool_settings *pool)
{
    const struct {
        enum pool_field field;
        int resource;
        int64_t value;
    } limits[] = {
        {POOL_LIMIT_NOFILE, RLIMIT_NOFILE, pool->worker.limits.nofile},
        {POOL_LIMIT_AS, RLIMIT_AS, pool->worker.limits.as},
        {POOL_LIMIT_CPU, RLIMIT_CPU, pool->worker.limits.cpu},
        {POOL_LIMIT_CORE, RLIMIT_CORE, pool->worker.limits.core},
        {POOL_LIMIT_FSIZE, RLIMIT_FSIZE, pool->worker.limits.fsize},
        {POOL_LIMIT_NPROC, RLIMIT_NPROC, pool->worker.limits.nproc},
        {POOL_LIMIT_STACK, RLIMIT_STACK, pool->worker.limits.stack},
    };

    for (size_t i = 0; i < COUNT_OF(limits); i++) {
        if (!field_given(pool, limits[i].field))
            continue;
        run->has_limits |= 1U << limits[i].resource;
        run->limits[limits[i].resource] = limit_of(limits[i].resource, limits[i].value);
    }
}

static void set_scheduling(struct request *run, const struct pool_settings *pool)
{
    static const int32_t io_priorities[] = {
        [IO_CLASS_REALTIME] = IOPRIO_CLASS_RT << IOPRIO_CLASS_SHIFT | IO_LEVEL_DEFAULT,
        [IO_CLASS_BEST_EFFORT] = IOPRIO_CLASS_BE << IOPRIO_CLASS_SHIFT | IO_LEVEL_DEFAULT,
        [IO_CLASS_IDLE] = IOPRIO_CLASS_IDLE << IOPRIO_CLASS_SHIFT,
    };

    run->has_nice = field_given(pool, POOL_WORKER_NICE);
    run->nice = (int32_t)pool->worker.nice;
    if (field_given(pool, POOL_WORKER_IO_CLASS))
        run->io_priority = io_priorities[pool->worker.io_class];
    if (field_given(pool, POOL_WORKER_CPUS)) /* the list was checked when it was read */
        cpus_parse(buffer_text(&pool->worker.cpus), &run->cpus, &(struct error){0});
}

void run_request_send(struct channel *channel, const struct launch *launch,
                      const struct executor_setup *setup)
{
    const struct job_spec *spec = launch->spec;
    const struct pool_settings *pool = launch->settings;
    const struct account *account = launch->account;
    AUTO_BUFFER struct buffer words = {0};
    AUTO_BUFFER struct buffer pool_env = {0};

    job_spec_words(spec, &words);
    buffer_append(&pool_env, pool->worker.env.data, pool->worker.env.length);
    env_add_identity(&pool_env, launch->job, launch->attempt, setup->pool, setup->slot,
                     launch->socket);
    struct request run = {
        .header = {WIRE_VERSION, MESSAGE_RUN, .job = launch->job, .attempt = launch->attempt},
        .words = words,
        .cwd = spec->cwd,
        .input = spec->input,
        .base_env = spec->base_env,
        .job_env = spec->env,
        .pool_env = pool_env,
        .before_hook = pool->hooks.before,
        .after_hook = pool->hooks.after,
        .timeout = spec->timeout,
        .kill_grace = spec->kill_grace,
        .max_output = spec->max_output,
        .hook_timeout = pool->hooks.timeout,
        .umask = (uint32_t)spec->umask,
        .merge_output = spec->merge_output != 0,
        .uid = account->uid,
        .gid = account->gid,
        .groups = {.data = (char *)account->groups, .length = account->group_count * sizeof(gid_t)},
    };
    if (run.before_hook.length > 0 || run.after_hook.length > 0)
        run.login_env = account->login_env;
    set_scheduling(&run, pool);
    set_limits(&run, pool);
    channel_send(channel, &run);
}
