#include "daemon/backend/slurm/batch_job.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/param.h>

#include "common/env.h"
#include "common/random.h"
#include "common/shell_line.h"
#include "daemon/backend/slurm/script.h"

#define DEFAULT_SPOOL ".poold-spool"
#define STOP_MARGIN_MS 30000
/* Stands for no limit, and leaves room for sums. */
#define FOREVER_MS (INT64_C(1) << 50)

static void assign(struct buffer *out, const char *name, const struct buffer *value)
{
    buffer_printf(out, "%s=", name);
    shell_line_append_quoted(out, buffer_text(value));
    buffer_printf(out, "\n");
}

/* A shell would drop or change some names, so each K=V travels as the value of one of ours. */
static void write_environment(struct buffer *out, const char *name, const struct buffer *env)
{
    size_t count = 0;

    buffer_printf(out, "%s_environment() {\n", name);
    WORDS_FOREACH (word, env) {
        buffer_printf(out, "export E%zu=", count++);
        shell_line_append_quoted(out, word);
        buffer_printf(out, "\n");
    }
    buffer_printf(out, "variables='");
    for (size_t i = 0; i < count; i++)
        buffer_printf(out, " ${E%zu}", i);
    buffer_printf(out, "'\n}\n");
}

static void write_environments(struct buffer *out, const struct launch *launch,
                               const struct executor_setup *setup)
{
    AUTO_BUFFER struct buffer own = {0};
    AUTO_BUFFER struct buffer place = {0};
    AUTO_BUFFER struct buffer env = {0};
    const struct buffer *pool = &launch->settings->worker.env;
    const struct buffer *job[] = {&launch->spec->base_env, &place, &launch->spec->env, pool, &own};
    const struct buffer *hook[] = {&launch->account->login_env, pool, &own};

    env_add_identity(&own, launch->job, launch->attempt, setup->pool, setup->slot, launch->job_slot,
                     launch->socket);
    if (env_find(&launch->spec->base_env, "PWD"))
        env_add(&place, "PWD", buffer_text(&launch->spec->cwd));
    env_merge(&env, job, COUNT_OF(job));
    write_environment(out, "job", &env);
    env_merge(&env, hook, COUNT_OF(hook));
    write_environment(out, "hook", &env);
}

static void write_job(struct buffer *out, const struct launch *launch,
                      const struct executor_setup *setup)
{
    const struct job_spec *spec = launch->spec;
    AUTO_BUFFER struct buffer words = {0};

    buffer_printf(out,
                  "timeout=%" PRId64 " kill_grace=%" PRId64 " hook_timeout=%" PRId64
                  " mask=%03o merge_output=%d\n",
                  MIN(spec->timeout, FOREVER_MS), MIN(spec->kill_grace, FOREVER_MS),
                  MIN(launch->settings->hooks.timeout, FOREVER_MS), (unsigned)spec->umask,
                  spec->merge_output != 0);
    assign(out, "cwd", &spec->cwd);
    assign(out, "before", &launch->settings->hooks.before);
    assign(out, "after", &launch->settings->hooks.after);
    write_environments(out, launch, setup);
    job_spec_words(spec, &words);
    buffer_printf(out, "set --");
    WORDS_FOREACH (word, &words) {
        buffer_printf(out, " ");
        shell_line_append_quoted(out, word);
    }
    buffer_printf(out, "\n");
}

static int64_t in_units(int64_t value, int64_t unit)
{
    return (value - 1) / unit + 1;
}

static void write_request(struct buffer *out, const struct pool_settings *pool)
{
    if (field_given(pool, POOL_SLURM_PARTITION))
        env_add(out, "--partition", pool->slurm.partition.data);
    if (field_given(pool, POOL_SLURM_ACCOUNT))
        env_add(out, "--account", pool->slurm.account.data);
    if (field_given(pool, POOL_SLURM_CPUS))
        env_add_number(out, "--cpus-per-task", pool->slurm.cpus);
    if (field_given(pool, POOL_SLURM_TIME))
        env_add_number(out, "--time", in_units(pool->slurm.time, 60000));
    if (field_given(pool, POOL_SLURM_MEMORY))
        buffer_printf(out, "--mem=%" PRId64 "M%c", in_units(pool->slurm.memory, 1 << 20), '\0');
    if (pool->slurm.gpus)
        buffer_printf(out, "--gres=gpu:%" PRId64 "%c", pool->slurm.gpus, '\0');
    buffer_append(out, pool->slurm.args.data, pool->slurm.args.length);
}

/* The last of two like options wins, so what the protocol needs comes after the pool's own. */
static void write_sbatch(struct buffer *out, const struct pool_settings *pool,
                         const struct intent *intent)
{
    buffer_append_word(out, "--propagate=NONE");
    buffer_append_word(out, "--output=/dev/null");
    write_request(out, pool);
    buffer_append_word(out, "--parsable");
    buffer_append_word(out, "--no-requeue");
    buffer_append_word(out, "--chdir=/");
    env_add(out, "--job-name", SLURM_JOB_NAME);
    env_add(out, "--comment", intent->header.token);
    buffer_printf(out, "%s/wrapper%c", intent->folder.data, '\0');
    buffer_append_word(out, intent->folder.data);
}

void batch_job_build(const struct launch *launch, const struct executor_setup *setup,
                     struct intent *intent, struct batch_job *job)
{
    const struct pool_settings *pool = launch->settings;
    const struct job_spec *spec = launch->spec;
    struct intent_header *header = &intent->header;

    *header = (struct intent_header){
        .job = launch->job,
        .attempt = launch->attempt,
        .uid = launch->account->uid,
        .stop_timeout = MIN(spec->kill_grace, FOREVER_MS) + STOP_MARGIN_MS +
                        (pool->hooks.after.length ? MIN(pool->hooks.timeout, FOREVER_MS) : 0),
        .limits = {spec->max_output, spec->max_output},
    };
    snprintf(header->token, sizeof header->token, "poold-%" PRId64 ".%" PRId64 "-%016" PRIx64,
             launch->job, launch->attempt, random_number());
    if (field_given(pool, POOL_SLURM_SPOOL))
        buffer_printf(&intent->folder, "%s/", pool->slurm.spool.data);
    else
        buffer_printf(&intent->folder, "%s/" DEFAULT_SPOOL "/", launch->account->home);
    buffer_append_word(&intent->folder, header->token);
    script_run_as(launch->account, &intent->run_as);
    write_job(&job->settings, launch, setup);
    buffer_set(&job->input, spec->input.data, spec->input.length);
    buffer_set_text(&job->input_file, launch->input_file);
    write_sbatch(&job->sbatch, pool, intent);
}

void batch_job_free(struct batch_job *job)
{
    buffer_free(&job->settings);
    buffer_free(&job->input);
    buffer_free(&job->input_file);
    buffer_free(&job->sbatch);
}
