#include "daemon/engine/launcher.h"

#include <sys/param.h>

#include "common/fault.h"
#include "common/outcome_reason.h"
#include "daemon/backend/board.h"
#include "daemon/engine/ceilings.h"
#include "daemon/engine/enforcement.h"
#include "daemon/engine/resources.h"
#include "daemon/engine/uploads.h"
#include "daemon/engine/users.h"

static void drop_job(struct launcher *launcher)
{
    lookup_abandon(launcher->lookup);
    launcher->lookup = NULL;
    launcher->signals = 0;
    launcher->timing = (struct tree_timing){0};
    job_free(&launcher->job);
}

/* A launch, and what it points to. It borrows from the job. */
struct prepared {
    struct launch launch;
    struct job_spec spec;
    struct job_spec with_slot;
    struct buffer directory;
    struct upload_path input_file;
};

static void prepared_free(struct prepared *prepared)
{
    if (prepared->spec.slot_mark.length)
        fields_free(&job_fields, &prepared->with_slot);
    buffer_free(&prepared->directory);
}

/* 0 for none. */
static int64_t memory_limit(const struct hosted_pool *pool, const struct job *job)
{
    const int64_t ceiling = ceilings_memory(job->uid, pool);
    if (job->spec.memory == AUTOMATIC)
        return MIN(ledger->total[RESOURCE_MEMORY], ceiling);
    return job->spec.memory || ceiling == UNBOUNDED ? job->spec.memory : ceiling;
}

int64_t launcher_stop_time(const struct hosted_pool *pool, const struct job *job)
{
    const int64_t hook = pool->settings.hooks.after.length ? pool->settings.hooks.timeout : 0;
    return MIN(job->spec.kill_grace, UNBOUNDED - hook) + hook;
}

static void prepare(struct prepared *prepared, const struct hosted_pool *pool,
                    const struct job *job, const struct account *account)
{
    *prepared = (struct prepared){.spec = job->spec};
    /* Those who share worker.user would read each other's secrets in /proc. */
    if (!field_given(&job->spec, JOB_BASE_ENV) || users_run_as(pool, job)->length)
        prepared->spec.base_env = account->login_env;
    job_spec_put_slot(&prepared->spec, job->latest.job_slot, &prepared->with_slot);
    if (job->spec.upload.length)
        prepared->input_file = uploads_path(job->uid, job->spec.upload.data);
    job_spec_directory(&prepared->spec, account->home, &prepared->directory);
    prepared->spec.cwd = prepared->directory;
    const int64_t memory = memory_limit(pool, job);
    prepared->launch = (struct launch){
        .job = job->id,
        .attempt = job->latest.number,
        .spec = &prepared->spec,
        .settings = &pool->settings,
        .account = account,
        .socket = engine->paths->socket,
        .pool = pool->name,
        .job_slot = job->latest.job_slot,
        .input_file = prepared->input_file.text,
        .board = pool->board,
        .cards = buffer_text(&job->latest.cards),
        .stop_time = launcher_stop_time(pool, job),
        .memory_limit = memory,
        .limit_is_ceiling = job->spec.memory <= 0 && memory == ceilings_memory(job->uid, pool),
        .scope = job_spec_has_needs(&job->spec) || memory ? enforcement_scope() : NULL,
    };
}

static bool runs_as_owner(const struct hosted_pool *pool, const struct job *job)
{
    return users_is_owner(job->uid) && !users_run_as(pool, job)->length;
}

bool launcher_fill_board(const struct hosted_pool *pool, struct job *job, size_t place)
{
    struct prepared prepared;
    if (!runs_as_owner(pool, job) || job_spec_has_needs(&job->spec) || job->spec.slot_mark.length ||
        job->spec.upload.length || ceilings_bind(job->uid, pool))
        return false;
    store_job_load_blobs(engine->store, job);
    prepare(&prepared, pool, job, &engine->account);
    prepared.launch.attempt++;
    const bool filled =
        !store_has_failed(engine->store) && board_fill(pool->board, place, &prepared.launch);
    prepared_free(&prepared);
    return filled;
}

static void launch(struct launcher *launcher, const struct account *account)
{
    struct prepared prepared;
    prepare(&prepared, launcher->pool, &launcher->job, account);
    prepared.launch.ahead = launcher->ahead;
    fault_point("before-start");
    launcher->backend->run(launcher->executor, &prepared.launch);
    prepared_free(&prepared);
    fault_point("after-start");
    if (launcher->timing.timeout)
        launcher->backend->adjust(launcher->executor, launcher->timing);
    for (; launcher->signals; launcher->signals &= launcher->signals - 1)
        launcher->backend->signal(launcher->executor, __builtin_ctzll(launcher->signals) + 1);
    drop_job(launcher);
}

static void end_unstarted(struct launcher *launcher, enum ending ending, const char *reason)
{
    struct outcome outcome = outcome_without_status(ending);
    outcome_add_reason(&outcome, "%s", reason);
    drop_job(launcher);
    launcher->ended(launcher, &outcome);
}

static void look_up_user(struct launcher *launcher);

static void on_user_found(void *context, const struct lookup *lookup)
{
    struct launcher *launcher = context;
    struct error error = lookup->error;
    users_remember(lookup);
    /* The pool's worker.user may have changed meanwhile. */
    if (strcmp(buffer_text(users_run_as(launcher->pool, &launcher->job)),
               lookup->other_name ? lookup->other_name : "") != 0)
        look_up_user(launcher);
    else if (lookup->found && users_check_allowed(lookup->uid, launcher->pool, &error))
        launch(launcher, lookup->other_name ? &lookup->other : &lookup->account);
    else
        end_unstarted(launcher, ENDING_NOT_RUN, error.message);
}

static void look_up_user(struct launcher *launcher)
{
    const struct buffer *user = users_run_as(launcher->pool, &launcher->job);
    launcher->lookup = lookup_begin((uid_t)launcher->job.uid, user->length ? user->data : NULL,
                                    on_user_found, launcher);
}

/* Its pool's settings may have changed since its submit. */
static bool check_backend(const struct launcher *launcher, struct error *error)
{
    return launcher->backend == backend_get(BACKEND_LOCAL) ||
           pool_settings_check_job(&launcher->pool->settings, &launcher->job.spec, error);
}

/* Had worker.user changed meanwhile, the worker would have been retired. */
static void on_worker_user_found(void *context, const struct lookup *lookup)
{
    struct launcher *launcher = context;
    launcher->lookup = NULL;
    if (!lookup->found)
        launcher->gone(launcher, lookup->error.message);
    else if (pool_settings_reuse(&launcher->pool->settings))
        launcher->backend->allocate(launcher->executor, &launcher->pool->settings, &lookup->other);
}

void launcher_allocate(struct launcher *launcher)
{
    const struct pool_settings *settings = &launcher->pool->settings;
    if (settings->worker.user.length)
        launcher->lookup = lookup_begin(engine->account.uid, settings->worker.user.data,
                                        on_worker_user_found, launcher);
    else
        launcher->backend->allocate(launcher->executor, settings, &engine->account);
}

void launcher_run(struct launcher *launcher, struct job *job, bool ahead)
{
    lookup_abandon(launcher->lookup);
    launcher->lookup = NULL;
    launcher->ahead = ahead;
    launcher->job = *job;
    *job = (struct job){0};
    struct error error;
    if (!uploads_check_intact(&launcher->job, &error) || !check_backend(launcher, &error))
        end_unstarted(launcher, ENDING_NOT_RUN, error.message);
    else if (runs_as_owner(launcher->pool, &launcher->job))
        launch(launcher, &engine->account);
    else
        look_up_user(launcher);
}

void launcher_stop(struct launcher *launcher, enum ending ending)
{
    if (launcher->lookup)
        end_unstarted(launcher, ending, "");
    else if (launcher->executor)
        launcher->backend->stop(launcher->executor, ending);
}

void launcher_signal(struct launcher *launcher, int number)
{
    if (launcher->lookup)
        launcher->signals |= UINT64_C(1) << (number - 1);
    else if (launcher->executor)
        launcher->backend->signal(launcher->executor, number);
}

void launcher_adjust(struct launcher *launcher, struct tree_timing timing)
{
    if (launcher->lookup)
        launcher->timing = timing;
    else if (launcher->executor)
        launcher->backend->adjust(launcher->executor, timing);
}

void launcher_release(struct launcher *launcher)
{
    drop_job(launcher);
    if (launcher->executor)
        launcher->backend->release(launcher->executor);
    launcher->executor = NULL;
}
