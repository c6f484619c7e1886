#include "daemon/engine/submit.h"

#include "common/clock.h"
#include "daemon/engine/batches.h"
#include "daemon/engine/callers.h"
#include "daemon/engine/jobs.h"
#include "daemon/engine/recovery.h"
#include "daemon/engine/users.h"

/* A job that has passed the checks. It borrows the spec's buffers. */
struct draft {
    struct job job;
    struct hosted_pool *pool;
    struct edge_list edges;
    struct buffer home;
};

/* Sets *id if the key names a job already. */
static bool check_key(struct engine *engine, const struct submission *submission, int64_t *id,
                      struct error *error)
{
    const struct job_spec *spec = submission->spec;
    AUTO_JOB struct job job = {0};
    *id = spec->key.length ? store_job_by_key(engine->store, submission->uid, spec->key.data) : 0;
    if (!*id || !store_job_load(engine->store, *id, &job))
        return true;
    if (buffer_equal(&job.spec.argv, &spec->argv) &&
        buffer_equal(&job.spec.command, &spec->command) &&
        buffer_equal(&job.spec.args, &spec->args))
        return true;
    return error_set(error, ERROR_INVALID,
                     "key: \"%s\" belongs to job %lld, which has another command", spec->key.data,
                     (long long)*id);
}

bool submit_check_room(struct engine *engine, int64_t uid, struct error *error)
{
    if (engine->phase == PHASE_DRAINING || engine->phase == PHASE_STOPPING)
        return error_set(error, ERROR_UNAVAILABLE, "the daemon is stopping, and takes no new job");
    return engine_has_disk(engine, error) && users_check_room(engine, uid, error);
}

bool submit_check_pool(const struct hosted_pool *pool, const struct job_spec *spec,
                       struct error *error)
{
    if (!pool->defined)
        return error_set(error, ERROR_NOT_FOUND, "pool \"%s\" has left the config", pool->name);
    if (field_given(spec, JOB_PRIORITY) && pool->settings.queue != QUEUE_PRIORITY)
        return error_set(error, ERROR_INVALID, "priority: pool %s does not have a priority queue",
                         pool->name);
    return true;
}

static bool draft_job(struct engine *engine, const struct submission *submission,
                      struct draft *draft, struct error *error)
{
    const struct job_spec *spec = submission->spec;
    struct job *job = &draft->job;
    *job = (struct job){.id = engine->last_id + 1,
                        .uid = submission->uid,
                        .spec = *spec,
                        .run_as = submission->run_as,
                        .submitted_at = clock_wall_ms()};
    attempt_clear(&job->latest);
    delays_set_first(engine, job);
    draft->pool = pools_require(engine, buffer_text(&spec->pool), error);
    if (!draft->pool || !users_check_allowed(engine, job->uid, draft->pool, error) ||
        !submit_check_pool(draft->pool, spec, error))
        return false;
    pool_settings_fill_job(&draft->pool->settings, &job->spec);
    /* For the record only: the home is looked up again at the start. */
    if (*buffer_text(&spec->cwd) != '/' && !users_run_as(draft->pool, job)->length) {
        job_spec_directory(spec, users_home(engine, job->uid), &draft->home);
        job->spec.cwd = draft->home;
    }
    return (!spec->batch.length ||
            batches_find(engine, job->uid, spec->batch.data, &job->batch, error)) &&
           dependencies_resolve(engine, job, submission->siblings, &draft->edges, error);
}

static void draft_free(struct draft *draft)
{
    buffer_free(&draft->job.latest.reason);
    buffer_free(&draft->home);
    edge_list_free(&draft->edges);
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

static void set_first_state(struct engine *engine, struct draft *draft, enum verdict verdict,
                            bool later)
{
    struct job *job = &draft->job;
    if (verdict == VERDICT_CALLER_RUNS) {
        jobs_begin_attempt(engine, job);
        job->latest.state = STATE_RUNNING;
    } else if (verdict == VERDICT_DISCARDED) {
        job->latest.state = STATE_DISCARDED;
        job->due_at = job->due_boot = 0;
        job->latest.finished_at = job->submitted_at;
        buffer_printf(&job->latest.reason, "pool %s was %s", draft->pool->name,
                      draft->pool->core.door == DOOR_OPEN ? "full" : "shut down");
    } else {
        job->latest.state = later ? STATE_WAITING : STATE_QUEUED;
        job->evictable = !later;
    }
}

static void store_new(struct engine *engine, const struct submission *submission,
                      struct draft *draft)
{
    struct job *job = &draft->job;
    job->id = recovery_next_id(engine);
    if (job->spec.batch.length && !job->batch)
        job->batch =
            store_batch_open(engine->store, job->uid, job->spec.batch.data, job->submitted_at);
    struct job_blobs *blobs = submission->blobs ? submission->blobs : &job->blobs;
    store_job_put_blobs(engine->store, &job->spec, blobs);
    job->blobs = *blobs;
    store_edges_add(engine->store, &draft->edges);
    jobs_add(engine, job);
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
    if (!blocker || blocker->pool == pool)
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
    blocker->forced = false;
}

static enum verdict judge(struct engine *engine, const struct submission *submission,
                          struct draft *draft, struct offer *offer)
{
    const struct pool *core = &draft->pool->core;
    const struct blocker *first = TAILQ_FIRST(&draft->pool->blocked);
    const bool blocks = !offer->later && (offer->block || core->rules.policy == POLICY_BLOCK);
    if (blocks && first && first != submission->blocker)
        return VERDICT_BLOCKED;
    if (pool_judge(core, offer) == VERDICT_CALLER_RUNS) {
        draft->job.caller_pid = submission->caller;
        offer->caller_can_run = callers_begin(engine, &draft->job);
    }
    return pool_judge(core, offer);
}

static bool force_into_queue(struct engine *engine, const struct submission *submission,
                             struct draft *draft, struct admission *admission)
{
    *admission = (struct admission){.verdict = VERDICT_ACCEPTED, .id = draft->job.id};
    draft->job.latest.state = STATE_QUEUED;
    store_new(engine, submission, draft);
    pool_admit(&draft->pool->core, job_ticket(&draft->job), engine_now(engine));
    return true;
}

static bool offer_to_pool(struct engine *engine, const struct submission *submission,
                          struct draft *draft, struct admission *admission, struct error *error)
{
    struct job *job = &draft->job;
    struct offer offer = {
        .ticket = job_ticket(job),
        .later = job->broken_edges || jobs_must_wait(engine, job),
        .caller_can_run = submission->caller > 0,
        .block = submission->block,
    };
    admission->verdict = judge(engine, submission, draft, &offer);
    if (admission->verdict == VERDICT_BLOCKED && submission->blocker && submission->blocker->forced)
        return force_into_queue(engine, submission, draft, admission);
    if (admission->verdict == VERDICT_BLOCKED) {
        join_line(draft->pool, submission->blocker);
        return true;
    }
    if (admission->verdict != VERDICT_REJECTED) {
        set_first_state(engine, draft, admission->verdict, offer.later);
        store_new(engine, submission, draft);
        admission->id = job->id;
        admission->shut_down = draft->pool->core.door != DOOR_OPEN;
    }
    pool_submit(&draft->pool->core, &offer, engine_now(engine), &admission->evicted);
    if (admission->evicted)
        evict(engine, admission->evicted, job->id);
    return admission->verdict != VERDICT_REJECTED || explain_rejection(draft->pool, error);
}

/* Or a wait for that batch, and its dependants, would overlook the job. */
static bool join_batch_by_key(struct engine *engine, const struct submission *submission,
                              int64_t id, struct error *error)
{
    const char *name = buffer_text(&submission->spec->batch);
    AUTO_JOB struct job job = {0};
    int64_t batch = 0;
    if (*name && !batches_find(engine, submission->uid, name, &batch, error))
        return false;
    if (!*name || submission->check_only || !store_job_load(engine->store, id, &job))
        return true;
    if (!batch)
        batch = store_batch_open(engine->store, submission->uid, name, clock_wall_ms());
    batches_add_keyed(engine, batch, &job);
    return true;
}

static bool check_not_halted(struct engine *engine, int64_t id, struct admission *admission,
                             struct error *error)
{
    const struct batch *batch = store_batch(engine->store, id);
    admission->halted = batches_is_halted(batch);
    return !admission->halted ||
           error_set(error, ERROR_REJECTED,
                     "batch %s is halted: it has had its limit of %lld failed", batch->name,
                     (long long)batch->halt);
}

bool submit_job(struct engine *engine, const struct submission *submission,
                struct admission *admission, struct error *error)
{
    *admission = (struct admission){.verdict = VERDICT_ACCEPTED};
    if (!check_key(engine, submission, &admission->id, error))
        return false;
    admission->existing = admission->id != 0;
    if (admission->existing)
        return join_batch_by_key(engine, submission, admission->id, error);
    struct draft draft __attribute__((cleanup(draft_free))) = {0};
    if (!draft_job(engine, submission, &draft, error) ||
        !users_check_grace(engine, submission->uid, draft.pool, submission->spec, error))
        return false;
    return submission->check_only || (check_not_halted(engine, draft.job.batch, admission, error) &&
                                      submit_check_room(engine, submission->uid, error) &&
                                      offer_to_pool(engine, submission, &draft, admission, error));
}

int64_t submit_scheduled(struct engine *engine, const struct submission *submission,
                         struct error *error)
{
    struct draft draft __attribute__((cleanup(draft_free))) = {0};
    if (!draft_job(engine, submission, &draft, error))
        return 0;
    const bool later = jobs_must_wait(engine, &draft.job);
    draft.job.latest.state = later ? STATE_WAITING : STATE_QUEUED;
    store_new(engine, submission, &draft);
    if (!later)
        pool_admit(&draft.pool->core, job_ticket(&draft.job), engine_now(engine));
    return draft.job.id;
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
