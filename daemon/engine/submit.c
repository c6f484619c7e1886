#include "daemon/engine/submit.h"

#include "common/clock.h"
#include "daemon/engine/audit.h"
#include "daemon/engine/batches.h"
#include "daemon/engine/callers.h"
#include "daemon/engine/ceilings.h"
#include "daemon/engine/delays.h"
#include "daemon/engine/dispatch.h"
#include "daemon/engine/fairness.h"
#include "daemon/engine/job_ids.h"
#include "daemon/engine/jobs.h"
#include "daemon/engine/links.h"
#include "daemon/engine/resources.h"
#include "daemon/engine/uploads.h"
#include "daemon/engine/users.h"

/* A job that has passed the checks. It borrows the spec's buffers. */
struct draft {
    struct job job;
    struct hosted_pool *pool;
    struct parents *parents, own_parents;
    struct buffer home;
    bool batch_tells;
};

/* Sets *id if the key names a job already. */
static bool check_key(const struct submission *submission, int64_t *id, struct error *error)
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

bool submit_check_room(int64_t uid, const struct hosted_pool *pool, struct error *error)
{
    if (engine->phase == PHASE_DRAINING || engine->phase == PHASE_STOPPING)
        return error_set(error, ERROR_UNAVAILABLE, "the daemon is stopping, and takes no new job");
    return engine_has_disk(error) && users_check_room(uid, error) &&
           ceilings_check_room(uid, pool, error);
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

static bool check_upload(const struct job *job, struct error *error)
{
    if (!job->spec.upload.length)
        return true;
    const struct upload_path path = uploads_path(job->uid, job->spec.upload.data);
    return uploads_check_free(&path, error);
}

/* A batch takes its pool's notices once, in place of each job that says nothing of them. */
static void take_notices(const struct submission *submission, struct draft *draft)
{
    struct notice_spec spec = notice_spec_of_job(submission->spec);
    if (!spec.given && !job_spec_has_notices(&draft->job.spec))
        return;
    draft->batch_tells = !spec.given && !submission->scheduled && submission->spec->batch.length;
    if (!draft->batch_tells)
        spec = notice_spec_inherit(&spec, &draft->pool->settings, submission->scheduled);
    notice_spec_put_in_job(&spec, &draft->job.spec);
}

static bool draft_job(const struct submission *submission, struct draft *draft, struct error *error)
{
    const struct job_spec *spec = submission->spec;
    struct job *job = &draft->job;
    *job = (struct job){.id = job_ids_last() + 1,
                        .uid = submission->uid,
                        .spec = *spec,
                        .run_as = submission->run_as,
                        .submitted_at = clock_wall_ms()};
    attempt_clear(&job->latest);
    job->latest.state = STATE_NEW;
    delays_set_from_spec(job, job->submitted_at);
    draft->pool = pools_require(buffer_text(&spec->pool), error);
    if (!draft->pool || !users_check_allowed(job->uid, draft->pool, error) ||
        !submit_check_pool(draft->pool, spec, error) || !check_upload(job, error) ||
        !ceilings_check(job->uid, draft->pool, spec, error) ||
        !resources_check(spec, &draft->pool->settings, error))
        return false;
    pool_settings_fill_job(&draft->pool->settings, &job->spec);
    ceilings_lower(draft->pool, job);
    take_notices(submission, draft);
    /* For the record only: the home is looked up again at the start. */
    if (*buffer_text(&spec->cwd) != '/' && !users_run_as(draft->pool, job)->length) {
        job_spec_directory(spec, users_home(job->uid), &draft->home);
        job->spec.cwd = draft->home;
    }
    if (spec->batch.length && !(batches_find(job->uid, spec->batch.data, &job->batch, error) &&
                                (job->batch || batches_check_room(job->uid, error))))
        return false;
    draft->parents = submission->parents ? submission->parents : &draft->own_parents;
    return parents_resolve(draft->parents, job, submission->siblings, error);
}

static void draft_free(struct draft *draft)
{
    buffer_free(&draft->job.latest.reason);
    buffer_free(&draft->home);
    parents_free(&draft->own_parents);
}

/* What makes this job one that no caller can run, or NULL. */
static const char *caller_obstacle(const struct hosted_pool *pool, const struct job *job)
{
    const struct job_spec *spec = &job->spec;
    return ceilings_bind(job->uid, pool)      ? "under ceilings"
           : throttle_is_set(&pool->settings) ? "under `rate` or `start_when`"
           : job_spec_has_needs(spec)         ? "that asks for resources"
           : spec->upload.length              ? "with stdin this large"
           : spec->tty                        ? "with a terminal"
           : spec->env_file.length            ? "with an env_file"
                                              : NULL;
}

static bool explain_rejection(const struct hosted_pool *pool, const struct job *job,
                              struct error *error)
{
    const bool has_needs = job_spec_has_needs(&job->spec);
    const struct pool *core = &pool->core;
    if (core->shutdown)
        return error_set(error, ERROR_REJECTED, "rejected: pool %s is shut down", pool->name);
    if (core->paused || engine->paused)
        return error_set(error, ERROR_REJECTED,
                         "rejected: pool %s is paused%s, and its queue is full", pool->name,
                         core->paused ? "" : " with the whole daemon");
    if (core->running < core->rules.max_size && (has_needs || throttle_is_set(&pool->settings)))
        return error_set(error, ERROR_REJECTED,
                         "rejected: %s, and the queue of pool %s is full, with %lld places",
                         has_needs ? "what the job needs is not free now"
                                   : "`rate` or `start_when` allows no start now",
                         pool->name, (long long)core->rules.capacity);
    const bool wants_caller = core->rules.policy == POLICY_CALLER_RUNS;
    const char *obstacle = wants_caller ? caller_obstacle(pool, job) : NULL;
    return error_set(error, ERROR_REJECTED,
                     "rejected: pool %s is full, with %lld of %lld workers busy and %lld of %lld "
                     "queue places taken%s%s",
                     pool->name, (long long)core->running, (long long)core->rules.max_size,
                     (long long)pool_queued(core), (long long)core->rules.capacity,
                     obstacle       ? ", and a caller cannot run a job "
                     : wants_caller ? ", and this caller cannot run the job itself"
                                    : "",
                     obstacle ? obstacle : "");
}

static void store_new(const struct submission *submission, struct draft *draft,
                      enum verdict verdict)
{
    static const enum job_event events[] = {[VERDICT_ACCEPTED] = EVENT_ACCEPT,
                                            [VERDICT_DISCARDED] = EVENT_DISCARD,
                                            [VERDICT_CALLER_RUNS] = EVENT_START};
    struct job *job = &draft->job;
    job->id = job_ids_next();
    batches_open_for(job, job->submitted_at);
    if (draft->batch_tells)
        batches_inherit_notices(job->batch, &draft->pool->settings);
    struct job_blobs *blobs = submission->blobs ? submission->blobs : &job->blobs;
    store_job_put_blobs(engine->store, &job->spec, blobs);
    job->blobs = *blobs;
    uploads_claim(job);
    links_add(&draft->parents->edges);
    AUTO_FREE char *reason = verdict == VERDICT_DISCARDED
                                 ? xasprintf("pool %s was %s", draft->pool->name,
                                             draft->pool->core.shutdown ? "shut down" : "full")
                                 : NULL;
    audit_submit(job, submission->scheduled);
    jobs_apply(job, events[verdict], &(struct event_details){.reason = reason});
}

static void evict(int64_t id, int64_t newcomer)
{
    AUTO_FREE char *reason =
        xasprintf("evicted from the full queue by job %lld", (long long)newcomer);
    jobs_apply_to(id, EVENT_DISCARD, &(struct event_details){.reason = reason});
}

/* A submit that would wait for room does not pass those that wait already. */
static enum verdict ask_pool(const struct submission *submission, struct draft *draft,
                             int64_t *evicted)
{
    struct job *job = &draft->job;
    struct pool *core = &draft->pool->core;
    struct need need;
    fairness_user(draft->pool, job->uid);
    struct offer offer = {
        .ticket = job_ticket(job),
        .later = job->broken_edges || jobs_waits(job),
        .caller_can_run = submission->caller > 0 && !caller_obstacle(draft->pool, job),
        .need = resources_need_of(job, &draft->pool->settings, &need),
        .block = submission->block,
    };
    const struct blocked_submit *first = TAILQ_FIRST(&draft->pool->blocked.submits);
    const bool blocks = !offer.later && (offer.block || core->rules.policy == POLICY_BLOCK);
    if (blocks && first && first != submission->blocked)
        return VERDICT_BLOCKED;
    if (pool_judge(core, &offer) == VERDICT_CALLER_RUNS) {
        job->caller_pid = submission->caller;
        offer.caller_can_run = callers_begin(job);
    }
    /* Its turn and its learned memory go by its batch, which it may be the first of. */
    if (job->spec.batch.length && !job->batch && pool_judge(core, &offer) == VERDICT_ACCEPTED) {
        batches_open_for(job, job->submitted_at);
        offer.ticket = job_ticket(job);
        resources_need_of(job, &draft->pool->settings, &need);
    }
    const enum verdict verdict = pool_submit(core, &offer, evicted);
    job->evictable = verdict == VERDICT_ACCEPTED && !offer.later;
    return verdict;
}

static bool offer_to_pool(const struct submission *submission, struct draft *draft,
                          struct admission *admission, struct error *error)
{
    struct blocked_submit *blocked = submission->blocked;
    admission->verdict = ask_pool(submission, draft, &admission->evicted);
    if (admission->verdict == VERDICT_REJECTED)
        return explain_rejection(draft->pool, &draft->job, error);
    if (admission->verdict == VERDICT_BLOCKED && blocked && blocked->forced)
        admission->verdict = VERDICT_ACCEPTED;
    if (admission->verdict == VERDICT_BLOCKED) {
        if (blocked)
            blocked_join(blocked, &draft->pool->blocked, false);
        return true;
    }
    store_new(submission, draft, admission->verdict);
    admission->id = draft->job.id;
    admission->shut_down = draft->pool->core.shutdown;
    if (admission->evicted)
        evict(admission->evicted, admission->id);
    dispatch_pool(draft->pool); /* the next submit must find the pool as this one leaves it */
    return true;
}

/* Or a wait for that batch, and its dependants, would overlook the job. */
static bool join_batch_by_key(const struct submission *submission, int64_t id, struct error *error)
{
    const char *name = buffer_text(&submission->spec->batch);
    AUTO_JOB struct job job = {0};
    int64_t batch = 0;
    if (*name && !batches_find(submission->uid, name, &batch, error))
        return false;
    if (!*name || submission->check_only || !store_job_load(engine->store, id, &job))
        return true;
    if (!batch && !batches_check_room(submission->uid, error))
        return false;
    if (!batch)
        batch = store_batch_open(engine->store, submission->uid, name, clock_wall_ms());
    batches_add_keyed(batch, &job);
    return true;
}

static bool check_not_halted(int64_t id, struct admission *admission, struct error *error)
{
    const struct batch *batch = store_batch(engine->store, id);
    admission->halted = batches_is_halted(batch);
    return !admission->halted ||
           error_set(error, ERROR_REJECTED,
                     "batch %s is halted: it has had its limit of %lld%s failed", batch->name,
                     (long long)batch->halt + batch->halt_percent, batch->halt ? "" : "%");
}

bool submit_job(const struct submission *submission, struct admission *admission,
                struct error *error)
{
    *admission = (struct admission){.verdict = VERDICT_ACCEPTED};
    if (!check_key(submission, &admission->id, error))
        return false;
    admission->existing = admission->id != 0;
    if (admission->existing)
        return join_batch_by_key(submission, admission->id, error);
    struct draft draft __attribute__((cleanup(draft_free))) = {0};
    if (!draft_job(submission, &draft, error) ||
        !users_check_grace(submission->uid, draft.pool, submission->spec, error))
        return false;
    return submission->check_only || (check_not_halted(draft.job.batch, admission, error) &&
                                      submit_check_room(submission->uid, draft.pool, error) &&
                                      offer_to_pool(submission, &draft, admission, error));
}

int64_t submit_scheduled(const struct submission *submission, struct error *error)
{
    struct draft draft __attribute__((cleanup(draft_free))) = {0};
    if (!draft_job(submission, &draft, error))
        return 0;
    store_new(submission, &draft, VERDICT_ACCEPTED);
    return draft.job.id;
}
