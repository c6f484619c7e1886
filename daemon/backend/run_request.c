#include "daemon/backend/run_request.h"

#include <linux/ioprio.h>
#include <stdio.h>

#include "common/env.h"
#include "daemon/worker/messages.h"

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

    _Static_assert(COUNT_OF(limits) <= COUNT_OF(run->limits), "the request has room");
    for (size_t i = 0; i < COUNT_OF(limits); i++) {
        if (!field_given(pool, limits[i].field))
            continue;
        run->limits[i].resource = limits[i].resource;
        run->limits[i].value = limit_of(limits[i].resource, limits[i].value);
        snprintf(run->limits[i].action, sizeof run->limits[i].action, "apply %s",
                 pool_fields.fields[limits[i].field].name);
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

/* ROCm hides all other cards, and HIP then numbers the rest from 0. Without a variable of its own
 * it would go by CUDA's, and find none. */
static void add_cards(struct buffer *env, const char *cards)
{
    AUTO_BUFFER struct buffer numbers = {0};
    int count = 0;

    for (const char *card = *cards ? cards : NULL; card; card = strchr(card + 1, ','), count++)
        buffer_printf(&numbers, "%s%d", count ? "," : "", count);
    env_add(env, "CUDA_VISIBLE_DEVICES", cards);
    env_add(env, "ROCR_VISIBLE_DEVICES", cards);
    env_add(env, "HIP_VISIBLE_DEVICES", buffer_text(&numbers));
}

static void add_needs(struct buffer *env, const struct launch *launch)
{
    if (launch->spec->cpus)
        env_add_number(env, "POOLD_CPUS", (launch->spec->cpus + AMOUNT_ONE - 1) / AMOUNT_ONE);
    if (launch->cards && field_given(launch->spec, JOB_GPUS))
        add_cards(env, launch->cards);
}

struct buffer run_request_encode(const struct launch *launch, const struct run_context *context)
{
    const struct job_spec *spec = launch->spec;
    const struct pool_settings *pool = launch->settings;
    const struct account *account = launch->account;
    AUTO_BUFFER struct buffer words = {0};
    AUTO_BUFFER struct buffer pool_env = {0};

    job_spec_words(spec, &words);
    buffer_append(&pool_env, pool->worker.env.data, pool->worker.env.length);
    if (launch->variables)
        buffer_append(&pool_env, launch->variables->data, launch->variables->length);
    else
        env_add_identity(&pool_env, launch->job, launch->attempt, launch->pool, context->slot,
                         launch->job_slot, launch->socket);
    add_needs(&pool_env, launch);
    AUTO_BUFFER struct buffer board = {0}, scope = {0}, input_file = {0}, env_files = {0};
    job_spec_env_files(spec, account->home, &env_files);
    if (launch->input_file && *launch->input_file)
        buffer_set_text(&input_file, launch->input_file);
    if (launch->scope)
        buffer_set_text(&scope, launch->scope);
    if (context->board)
        buffer_set_text(&board, context->board);
    struct request run = {
        .slot = context->slot,
        .position = context->position,
        .board = board,
        .needs = {launch->limit_is_ceiling ? NEEDS_ONLY_CEILING : job_spec_has_needs(spec),
                  spec->cpus, launch->memory_limit, spec->memory == AUTOMATIC},
        .scope = scope,
        .header = {.type = MESSAGE_RUN, .job = launch->job, .attempt = launch->attempt},
        .words = words,
        .cwd = spec->cwd,
        .input = spec->input,
        .input_file = input_file,
        .env_files = env_files,
        .base_env = spec->base_env,
        .job_env = spec->env,
        .pool_env = pool_env,
        .before_hook = pool->hooks.before,
        .after_hook = pool->hooks.after,
        .hook_timeout = pool->hooks.timeout,
        .command = {.timeout = spec->timeout,
                    .kill_grace = spec->kill_grace,
                    .max_output = spec->max_output,
                    .leftovers = spec->leftovers,
                    .cwd_optional = spec->cwd_optional != 0,
                    .umask = (mode_t)spec->umask,
                    .merge_output = spec->merge_output != 0},
        .uid = account->uid,
        .gid = account->gid,
        .groups = {.data = (char *)account->groups, .length = account->group_count * sizeof(gid_t)},
    };
    if (spec->tty) {
        run.terminal.rows = (uint16_t)spec->tty_rows;
        run.terminal.columns = (uint16_t)spec->tty_columns;
    }
    if (run.before_hook.length > 0 || run.after_hook.length > 0)
        run.login_env = account->login_env;
    set_scheduling(&run, pool);
    set_limits(&run, pool);
    return wire_encode_new(&request_format, &run);
}
