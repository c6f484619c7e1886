/* The methods that do one thing to each job of a selector, and count those that it applied to. */
#include <stdlib.h>

#include "common/clock.h"
#include "common/json.h"
#include "daemon/api/methods.h"
#include "daemon/api/selection.h"
#include "daemon/engine/amend.h"
#include "daemon/engine/jobs.h"
#include "daemon/engine/pools.h"

#define STATES_UNSTARTED (STATES(STATE_WAITING) | STATES(STATE_QUEUED))

struct change_params {
    uint64_t given;
    int64_t signal, older_than;
    const json_t *set;
};

struct change;

struct change_kind {
    unsigned states; /* those that it can apply to */
    enum amendment (*apply)(struct engine *engine, struct change *change, struct job *job,
                            struct error *error);
    struct field_table params;
    bool (*prepare)(struct change *change, struct error *error);
    /* A step of what is to be finished before the reply. True while there is more. */
    bool (*conclude)(struct engine *engine, const struct change *change);
    bool bars_start, may_refuse, prunes, retries;
};

struct change {
    struct sweep sweep;
    struct call *call;
    const struct change_kind *kind;
    struct change_params params;
    struct job_spec settings;
    struct pruning pruning;
    int64_t began_at, count, refused;
    int64_t succeeded; /* those of `count` that had */
    struct error first_refusal;
};

static void release(struct engine *engine, void *state)
{
    struct change *change = state;
    task_withdraw(engine, &change->sweep.task);
    selector_free(&change->sweep.selector);
    fields_free(&job_fields, &change->settings);
    free(change);
}

static bool visit(struct engine *engine, struct sweep *sweep, const struct match *match)
{
    struct change *change = CONTAINER_OF(sweep, struct change, sweep);
    AUTO_JOB struct job job = {0};
    if (!store_job_load(engine->store, match->id, &job) ||
        !(sweep->selector.states & STATES(job_state(&job))))
        return true;
    struct error error;
    const bool succeeded = job_state(&job) == STATE_SUCCEEDED;
    const enum amendment result = change->kind->apply(engine, change, &job, &error);
    change->succeeded += result == AMEND_DONE && succeeded;
    change->count += result == AMEND_DONE;
    if (result == AMEND_REFUSED && change->refused++ == 0)
        change->first_refusal = error;
    return true;
}

static bool step(struct engine *engine, struct task *task)
{
    const struct change *change = CONTAINER_OF(task, struct change, sweep.task);
    return (change->kind->prunes && prune_must_wait(engine)) || sweep_step(engine, task) ||
           (change->kind->conclude && change->kind->conclude(engine, change));
}

static void done(struct engine *engine, struct task *task, const struct error *failure)
{
    (void)engine;
    const struct change *change = CONTAINER_OF(task, struct change, sweep.task);
    if (failure) {
        call_fail(change->call, failure);
        return;
    }
    json_t *result = json_pack("{sI}", "count", (json_int_t)change->count);
    if (change->kind->may_refuse)
        json_object_update_new(result,
                               json_pack("{sI so}", "refused", (json_int_t)change->refused,
                                         "reason", json_sentence(change->first_refusal.message)));
    if (change->kind->retries && change->succeeded)
        json_object_set_new(result, "succeeded", json_integer(change->succeeded));
    call_reply(change->call, result);
}

static bool change_jobs(const struct change_kind *kind, struct call *call, const json_t *params,
                        struct error *error)
{
    struct change *change = xcalloc(1, sizeof(*change));
    *change = (struct change){
        .sweep.visit = visit, .call = call, .kind = kind, .began_at = clock_wall_ms()};
    call_own(call, change, release);
    const struct field_target own = {&kind->params, &change->params};
    if (!selection_read(call, params, &own, true, &change->sweep.selector, error) ||
        (kind->prepare && !kind->prepare(change, error)))
        return false;
    change->sweep.selector.states &= kind->states;
    call_park(call, PARKED_CHANGING, selection_bytes(&change->sweep.selector), error);
    sweep_init(call->engine, &change->sweep);
    change->sweep.task = (struct task){.step = step, .done = done, .bars_start = kind->bars_start};
    task_start_now(call->engine, &change->sweep.task);
    return true;
}

/* Most of these need only the job. */
#define APPLY(name)                                                                                \
    static enum amendment name(struct engine *engine,                                              \
                               __attribute__((unused)) struct change *change, struct job *job,     \
                               __attribute__((unused)) struct error *error)

APPLY(cancel)
{
    return jobs_cancel(engine, job, "cancelled on request") ? AMEND_DONE : AMEND_NOT_APPLICABLE;
}

bool job_cancel(struct call *call, const json_t *params, struct error *error)
{
    static const struct change_kind kind = {STATES_UNFINISHED | STATES(STATE_SKIPPED), cancel,
                                            .bars_start = true};
    return change_jobs(&kind, call, params, error);
}

APPLY(send_signal)
{
    return jobs_signal(engine, job, (int)change->params.signal) ? AMEND_DONE : AMEND_NOT_APPLICABLE;
}

bool job_signal(struct call *call, const json_t *params, struct error *error)
{
    static const struct field fields[] = {
        {"signal", FIELD_SIGNAL, offsetof(struct change_params, signal), .required = true}};
    static const struct change_kind kind = {STATES(STATE_RUNNING), send_signal,
                                            .params = FIELD_TABLE(fields)};
    return change_jobs(&kind, call, params, error);
}

APPLY(hold)
{
    return amend_hold(engine, job);
}

bool job_hold(struct call *call, const json_t *params, struct error *error)
{
    static const struct change_kind kind = {STATES_UNSTARTED | STATES(STATE_SKIPPED), hold,
                                            .bars_start = true};
    return change_jobs(&kind, call, params, error);
}

APPLY(let_go)
{
    return amend_release(engine, job);
}

bool job_release(struct call *call, const json_t *params, struct error *error)
{
    static const struct change_kind kind = {.states = STATES(STATE_WAITING) | STATES(STATE_SKIPPED),
                                            .apply = let_go};
    return change_jobs(&kind, call, params, error);
}

/* A dependant that this call has revived, and that has ended again, is not retried twice. An end in
 * the future is not such a one: the clock was set back, or a node's is ahead. */
APPLY(retry)
{
    const int64_t end = job->latest.finished_at;
    return end > change->began_at && end <= clock_wall_ms() ? AMEND_NOT_APPLICABLE
                                                            : amend_retry(engine, job, error);
}

static bool is_reviving(struct engine *engine, const struct change *change)
{
    return change->count > 0 && engine->settling.active;
}

bool job_retry(struct call *call, const json_t *params, struct error *error)
{
    static const struct change_kind kind = {STATES_FINAL, retry, .conclude = is_reviving,
                                            .may_refuse = true, .retries = true};
    return change_jobs(&kind, call, params, error);
}

APPLY(set)
{
    return amend_set(engine, job, &change->settings, error);
}

static bool read_settings(struct change *change, struct error *error)
{
    struct job_spec *settings = &change->settings;
    if (json_is_object(change->params.set) &&
        !fields_read(change->params.set, &(struct field_target){&job_fields, settings}, 1, error))
        return error_prefix(error, "set: ");
    const size_t settable = field_given(settings, JOB_POOL) + field_given(settings, JOB_PRIORITY);
    if (!settable || fields_count_given(&job_fields, settings) > settable)
        return error_set(error, ERROR_INVALID,
                         "set: must be an object with priority, pool or both");
    return !settings->pool.length ||
           pools_require(change->call->engine, settings->pool.data, error);
}

bool job_set(struct call *call, const json_t *params, struct error *error)
{
    static const struct field fields[] = {
        {"set", FIELD_JSON, offsetof(struct change_params, set), .required = true}};
    static const struct change_kind kind = {STATES_UNSTARTED, set, FIELD_TABLE(fields),
                                            read_settings, .may_refuse = true};
    return change_jobs(&kind, call, params, error);
}

APPLY(prune)
{
    if (change->params.older_than &&
        change->began_at - job->latest.finished_at < change->params.older_than)
        return AMEND_NOT_APPLICABLE;
    if (prune_job(engine, &change->pruning, job))
        return AMEND_DONE;
    error_set(error, ERROR_REJECTED, "job %lld has unfinished dependants", (long long)job->id);
    return AMEND_REFUSED;
}

static bool is_reclaiming(struct engine *engine, const struct change *change)
{
    return change->count > 0 && prune_reclaim(engine);
}

bool job_prune(struct call *call, const json_t *params, struct error *error)
{
    static const struct field fields[] = {
        {"older_than", FIELD_DURATION, .offset = offsetof(struct change_params, older_than)}};
    static const struct change_kind kind = {STATES_FINAL,        prune,
                                            FIELD_TABLE(fields), .conclude = is_reclaiming,
                                            .may_refuse = true,  .prunes = true};
    return change_jobs(&kind, call, params, error);
}
