#include "daemon/backend/slurm/batch_job.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "common/env.h"
#include "common/hash.h"
#include "common/random.h"
#include "daemon/backend/slurm/script.h"
#include "daemon/backend/worker_program.h"

#define DEFAULT_SPOOL ".poold-spool"
/* With no daemon, an idle allocation waits for its keep_alive, within these. */
#define LEASE_LEAST_MS 5000
#define LEASE_MOST_MS 60000
#define BEATS_PER_POLL 10

static int64_t in_units(int64_t value, int64_t unit)
{
    return (value - 1) / unit + 1;
}

/* Each is left out if it is 0. */
static void write_needs(struct buffer *out, int64_t cpus, int64_t memory, int64_t gpus)
{
    if (cpus > 0)
        env_add_number(out, "--cpus-per-task", cpus);
    if (memory > 0)
        buffer_printf(out, "--mem=%" PRId64 "M%c", in_units(memory, 1 << 20), '\0');
    if (gpus > 0)
        buffer_printf(out, "--gres=gpu:%" PRId64 "%c", gpus, '\0');
}

static void write_request(struct buffer *out, const struct pool_settings *pool,
                          const struct job_spec *spec)
{
    if (field_given(pool, POOL_SLURM_PARTITION))
        env_add(out, "--partition", pool->slurm.partition.data);
    if (field_given(pool, POOL_SLURM_ACCOUNT))
        env_add(out, "--account", pool->slurm.account.data);
    if (field_given(pool, POOL_SLURM_TIME))
        env_add_number(out, "--time", in_units(pool->slurm.time, 60000));
    write_needs(out, pool->slurm.cpus, pool->slurm.memory,
                spec && field_given(spec, JOB_GPUS) ? 0 : pool->slurm.gpus);
    buffer_append(out, pool->slurm.args.data, pool->slurm.args.length);
    if (spec)
        write_needs(out, (spec->cpus + AMOUNT_ONE - 1) / AMOUNT_ONE, spec->memory,
                    (spec->gpus + AMOUNT_ONE - 1) / AMOUNT_ONE);
}

/* The last of two like options wins, so what the protocol needs comes after the pool's own. */
static void write_sbatch(struct buffer *out, const struct pool_settings *pool,
                         const struct job_spec *spec, const struct intent *intent)
{
    buffer_append_word(out, "--propagate=NONE");
    buffer_append_word(out, "--output=/dev/null");
    write_request(out, pool, spec);
    buffer_append_word(out, "--parsable");
    buffer_append_word(out, "--no-requeue");
    buffer_append_word(out, "--chdir=/");
    env_add(out, "--job-name", SLURM_JOB_NAME);
    env_add(out, "--comment", intent->header.token);
    buffer_printf(out, "%s/wrapper%c", intent->folder.data, '\0');
    buffer_append_word(out, intent->folder.data);
    buffer_append_word(out, pool->slurm.worker.length ? pool->slurm.worker.data : "./worker");
    buffer_printf(out, "%" PRId64 "%c%" PRId64 "%c", intent->header.poll / BEATS_PER_POLL, '\0',
                  intent->header.lease, '\0');
}

int64_t batch_job_reuse_mark(const struct pool_settings *pool)
{
    struct stat program = {0};

    if (!pool_settings_reuse(pool))
        return 0;
    fstat(worker_program_open(), &program);
    const int64_t parts[] = {pool_settings_worker_kind(pool), program.st_size, program.st_mtime};
    return (int64_t)(hash_bytes(parts, sizeof parts) | 1);
}

void batch_job_build(const struct pool_settings *pool, const struct account *account,
                     const struct launch *launch, struct intent *intent, struct buffer *sbatch)
{
    struct intent_header *header = &intent->header;

    *header = (struct intent_header){
        .uid = account->uid,
        .reuse = batch_job_reuse_mark(pool),
        .lease = launch ? 0 : MIN(MAX(pool->keep_alive, LEASE_LEAST_MS), LEASE_MOST_MS),
        .poll = pool->slurm.poll,
    };
    if (launch)
        snprintf(header->token, sizeof header->token, "poold-%" PRId64 ".%" PRId64 "-%016" PRIx64,
                 launch->job, launch->attempt, random_number());
    else
        snprintf(header->token, sizeof header->token, "poold-worker-%016" PRIx64, random_number());
    if (field_given(pool, POOL_SLURM_SPOOL))
        buffer_printf(&intent->folder, "%s/", pool->slurm.spool.data);
    else
        buffer_printf(&intent->folder, "%s/" DEFAULT_SPOOL "/", account->home);
    buffer_append_word(&intent->folder, header->token);
    script_run_as(account, &intent->run_as);
    write_sbatch(sbatch, pool, launch ? launch->spec : NULL, intent);
}
