#include "daemon/backend/local_order.h"

#include <linux/ioprio.h>
#include <sys/resource.h>

#include "daemon/worker/link.h"

#define IO_LEVEL_DEFAULT 4

static struct link_limit limit_of(int resource, int64_t value)
{
    if (value == UNBOUNDED)
        return (struct link_limit){resource, RLIM_INFINITY, RLIM_INFINITY};
    if (resource != RLIMIT_CPU)
        return (struct link_limit){resource, (uint64_t)value, (uint64_t)value};
    /* The hard limit is a second later, so that the job dies of SIGXCPU, which names the cause. */
    uint64_t seconds = ((uint64_t)value + 999) / 1000;
    return (struct link_limit){resource, seconds, seconds + 1};
}

static void write_limits(const struct pool_settings *pool, struct link_settings *out)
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
    _Static_assert(COUNT_OF(limits) <= LINK_LIMITS_MAX, "the link has room for every limit");

    for (size_t i = 0; i < COUNT_OF(limits); i++)
        if (field_given(pool, limits[i].field))
            out->limits[out->limit_count++] = limit_of(limits[i].resource, limits[i].value);
}

static void write_settings(const struct pool_settings *pool, struct link_settings *out)
{
    static const int32_t io_priorities[] = {
        [IO_CLASS_REALTIME] = IOPRIO_CLASS_RT << IOPRIO_CLASS_SHIFT | IO_LEVEL_DEFAULT,
        [IO_CLASS_BEST_EFFORT] = IOPRIO_CLASS_BE << IOPRIO_CLASS_SHIFT | IO_LEVEL_DEFAULT,
        [IO_CLASS_IDLE] = IOPRIO_CLASS_IDLE << IOPRIO_CLASS_SHIFT,
    };

    out->has_nice = field_given(pool, POOL_WORKER_NICE);
    out->nice = (int32_t)pool->worker.nice;
    if (field_given(pool, POOL_WORKER_IO_CLASS))
        out->io_priority = io_priorities[pool->worker.io_class];
    out->has_cpus = field_given(pool, POOL_WORKER_CPUS);
    if (out->has_cpus) /* the list was checked when it was read */
        cpus_parse(buffer_text(&pool->worker.cpus), &out->cpus, &(struct error){0});
    write_limits(pool, out);
}

struct text {
    const char *data;
    size_t length;
};

static struct text text_of(const struct buffer *buffer)
{
    return buffer ? (struct text){buffer_text(buffer), buffer->length} : (struct text){"", 0};
}

void local_order_write(struct buffer *message, const struct launch *launch, const char *pool,
                       uint32_t slot)
{
    const struct job_spec *spec = launch->spec;
    const struct pool_settings *settings = launch->settings;
    const struct account *account = launch->account;
    bool has_hooks = settings->hooks.before.length > 0 || settings->hooks.after.length > 0;
    AUTO_BUFFER struct buffer words = {0};

    job_spec_words(spec, &words);
    const struct text texts[LINK_TEXT_COUNT] = {
        [LINK_WORDS] = text_of(&words),
        [LINK_CWD] = text_of(&spec->cwd),
        [LINK_INPUT] = text_of(&spec->input),
        [LINK_BASE_ENV] = text_of(&spec->base_env),
        [LINK_JOB_ENV] = text_of(&spec->env),
        [LINK_POOL_ENV] = text_of(&settings->worker.env),
        [LINK_LOGIN_ENV] = text_of(has_hooks ? &account->login_env : NULL),
        [LINK_HOOK_BEFORE] = text_of(&settings->hooks.before),
        [LINK_HOOK_AFTER] = text_of(&settings->hooks.after),
        [LINK_POOL] = {pool, strlen(pool)},
        [LINK_SOCKET] = {launch->socket, strlen(launch->socket)},
        [LINK_GROUPS] = {(const char *)account->groups, account->group_count * sizeof(gid_t)},
    };
    struct link_run run = {
        .timeout = spec->timeout,
        .kill_grace = spec->kill_grace,
        .max_output = spec->max_output,
        .hook_timeout = settings->hooks.timeout,
        .slot = slot,
        .uid = account->uid,
        .gid = account->gid,
        .umask = (uint32_t)spec->umask,
        .merge_output = spec->merge_output != 0,
    };
    size_t length = sizeof run;

    write_settings(settings, &run.settings);
    for (int i = 0; i < LINK_TEXT_COUNT; i++) {
        run.lengths[i] = (uint32_t)texts[i].length;
        length += texts[i].length + 1;
    }
    struct link_header header =
        link_header(LINK_RUN, (int32_t)length, launch->job, launch->attempt);
    buffer_reserve(message, sizeof header + length);
    buffer_append(message, &header, sizeof header);
    buffer_append(message, &run, sizeof run);
    for (int i = 0; i < LINK_TEXT_COUNT; i++) {
        buffer_append(message, texts[i].data, texts[i].length);
        buffer_append(message, "", 1);
    }
}
