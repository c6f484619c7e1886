#include "daemon/engine/submit.h"

#include "common/clock.h"
#include "common/limits.h"
#include "common/log_files.h"
#include "daemon/engine/callers.h"
#include "daemon/engine/jobs.h"
#include "daemon/engine/recovery.h"

static bool same_bytes(const struct buffer *a, const struct buffer *b)
{
    return a->length == b->length && memcmp(buffer_text(a), buffer_text(b), a->length) == 0;
}

static bool check_same_command(struct engine *engine, const struct job_spec *spec, int64_t id,
                               struct error *error)
{
    AUTO_JOB struct job job = {0};
    store_job_load(engine->store, id, &job);
    if (same_bytes(&job.spec.argv, &spec->argv) && same_bytes(&job.spec.command, &spec->command) &&
        same_bytes(&job.spec.args, &spec->args))
        return true;
    return error_set(error, ERROR_INVALID,
                     "key: \"%s\" belongs to job %lld, which has another command", spec->key.data,
                     (long long)id);
}

static bool check_daemon(struct engine *engine, int64_t uid, struct error *error)
{
    if (engine->phase == PHASE_DRAINING || engine->phase == PHASE_STOPPING)
        return error_set(error, ERROR_UNAVAILABLE, "the daemon is stopping, and takes no new job");
    if (engine->disk == DISK_UNCHECKED)
        engine->disk = state_disk_is_low() ? DISK_LOW : DISK_ROOMY;
    if (engine->disk == DISK_LOW)
        return error_set(error, ERROR_UNAVAILABLE,
                         "the disk of %s is nearly full; no job is taken until it has more space",
                         engine->paths->state_dir);
    if (engine->counts.unfinished >= LIMIT_UNFINISHED_JOBS)
        return error_set(error, ERROR_REJECTED, "the daemon has its limit of %d unfinished jobs",
                         LIMIT_UNFINISHED_JOBS);
    if (jobs_unfinished_of(engine, uid) >= engine->config->daemon.max_jobs_per_user)
        return error_set(error, ERROR_REJECTED,
                         "you have %lld unfinished jobs, which is max_jobs_per_user",
                         (long long)engine->config->daemon.max_jobs_per_user);
    return true;
}

static bool check_pool(const struct hosted_pool *pool, const struct job_spec *spec,
                       struct error *error)
{
    if (!pool->defined)
        return error_set(error, ERROR_NOT_FOUND, "pool \"%s\" has left the config", pool->name);
    if (field_given(spec, JOB_PRIORITY) && pool->settings.queue != QUEUE_PRIORITY)
        return error_set(error, ERROR_INVALID, "priority: pool %s does not have a priority queue",
                         pool->name);
    return true;
}

static bool explain_rejection(const struct hosted_pool *pool, struct error *error)
{
    const struct pool *core = &pool->core;
    if (core->door != DOOR_OPEN)
        return error_set(error, ERROR_REJECTED, "rejected: pool %s is shut down", pool->name);
    if (core->paused)
        return error_set(error, ERROR_REJECTED,
                         "rejected: pool %s is paused, and its queue is full", pool->name);
    const bool wants_caller = core->rules.policy == POLICY_CALLER_RUNS;
    return error_set(error, ERROR_REJECTED,
                     "rejected: pool %s is full, with %lld of %lld workers busy and %zu of %lld "
                     "queue places taken%s",
                     pool->name, (long long)core->running, (long long)core->rules.max_size,
                     queue_length(&core->queue), (long long)core->rules.capacity,
                     wants_caller ? ", and this caller cannot run the job itself" : "");
}

/* The job borrows the spec's buffers, so only its reason is to be freed. */
static struct job draft(struct engine *engine, const struct hosted_pool *pool,
                        const struct submission *submission)
{
    struct job job = {.uid = submission->uid, .spec = *submission->spec, .evictable = true};
    struct job_spec *spec = &job.spec;
    job.submitted_at = clock_wall_ms();
    job.latest.state = STATE_QUEUED;
    attempt_clear(&job.latest);
    if (!field_given(spec, JOB_CWD))
        spec->cwd = (struct buffer){engine->account.home, strlen(engine->account.home), 0};
    if (!field_given(spec, JOB_TIMEOUT))
        spec->timeout = pool->settings.defaults.timeout;
    if (!field_given(spec, JOB_KILL_GRACE))
        spec->kill_grace = pool->settings.defaults.kill_grace;
    if (!field_given(spec, JOB_MAX_OUTPUT))
        spec->max_output = pool->settings.defaults.max_output;
    if (!field_given(spec, JOB_RETRIES))
        spec->retries = pool->settings.defaults.retries;
    if (!field_given(spec, JOB_RETRY_DELAY))
        spec->retry_delay = pool->settings.defaults.retry_delay;
    return job;
}

static void store_new(struct engine *engine, const struct hosted_pool *pool, struct job *job,
                      enum verdict verdict)
{
    job->id = recovery_next_id(engine);
    if (verdict == VERDICT_CALLER_RUNS) {
        jobs_begin_attempt(engine, job);
        job->latest.state = STATE_RUNNING;
    } else if (verdict == VERDICT_DISCARDED) {
        job->latest.state = STATE_DISCARDED;
        job->latest.finished_at = job->submitted_at;
        buffer_printf(&job->latest.reason, "pool %s was %s", pool->name,
                      pool->core.door == DOOR_OPEN ? "full" : "shut down");
    }
    store_job_put_blobs(engine->store, &job->spec, &job->blobs);
    jobs_add(engine, job);
    buffer_free(&job->latest.reason);
}

static void evict(struct engine *engine, int64_t id, int64_t newcomer)
{
    AUTO_JOB struct job job = {0};
    AUTO_FREE char *reason =
        xasprintf("evicted from the full queue by job %lld", (long long)newcomer);
    if (store_job_load(engine->store, id, &job))
        jobs_finish(engine, &job, STATE_DISCARDED, reason);
}

static void join_line(struct hosted_pool *pool, struct blocker *blocker)
{
    if (blocker->pool == pool)
        return;
    submit_leave_line(blocker);
    blocker->pool = pool;
    pool->blocked_count++;
    TAILQ_INSERT_TAIL(&pool->blocked, blocker, link);
}

void submit_leave_line(struct blocker *blocker)
{
    if (!blocker->pool)
        return;
    TAILQ_REMOVE(&blocker->pool->blocked, blocker, link);
    blocker->pool->blocked_count--;
    blocker->pool = NULL;
}

static enum verdict judge(struct engine *engine, const struct hosted_pool *pool,
                          const struct submission *submission, struct offer *offer, struct job *job)
{
    const struct blocker *first = TAILQ_FIRST(&pool->blocked);
    if (first && first != submission->blocker && pool->core.rules.policy == POLICY_BLOCK)
        return VERDICT_BLOCKED;
    if (pool_judge(&pool->core, offer) == VERDICT_CALLER_RUNS) {
        job->id = offer->ticket.id;
        job->caller_pid = submission->caller;
        offer->caller_can_run = callers_begin(engine, job);
    }
    return pool_judge(&pool->core, offer);
}

static bool offer_to_pool(struct engine *engine, struct hosted_pool *pool,
                          const struct submission *submission, struct admission *admission,
                          struct error *error)
{
    struct job job = draft(engine, pool, submission);
    struct offer offer = {
        .ticket = {engine->last_id + 1, (int32_t)job.spec.priority},
        .caller_can_run = submission->caller > 0,
    };
    admission->verdict = judge(engine, pool, submission, &offer, &job);
    if (admission->verdict == VERDICT_BLOCKED) {
        join_line(pool, submission->blocker);
        return true;
    }
    if (admission->verdict != VERDICT_REJECTED)
        store_new(engine, pool, &job, admission->verdict);
    pool_submit(&pool->core, &offer, engine_now(engine), &admission->evicted);
    if (admission->evicted)
        evict(engine, admission->evicted, job.id);
    admission->id = job.id;
    return admission->verdict != VERDICT_REJECTED || explain_rejection(pool, error);
}

bool submit_job(struct engine *engine, const struct submission *submission,
                struct admission *admission, struct error *error)
{
    const struct job_spec *spec = submission->spec;
    *admission = (struct admission){.verdict = VERDICT_ACCEPTED};
    if (spec->key.length)
        admission->id = store_job_by_key(engine->store, submission->uid, spec->key.data);
    admission->existing = admission->id != 0;
    if (admission->existing)
        return check_same_command(engine, spec, admission->id, error);
    struct hosted_pool *pool = pools_require(engine, buffer_text(&spec->pool), error);
    return pool && check_pool(pool, spec, error) && check_daemon(engine, submission->uid, error) &&
           offer_to_pool(engine, pool, submission, admission, error);
}

void submit_admit_blocked(struct engine *engine)
{
    struct hosted_pool *pool;
    TAILQ_FOREACH (pool, &engine->pools, link) {
        for (int64_t before = -1; pool->blocked_count && pool->blocked_count != before;) {
            before = pool->blocked_count;
            struct blocker *first = TAILQ_FIRST(&pool->blocked);
            first->retry(first);
        }
    }
}
