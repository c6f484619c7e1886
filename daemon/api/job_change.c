/* The methods that do one thing to each job of a selector, and count those that it applied to. */
#include <signal.h>
#include <stdlib.h>

#include "common/clock.h"
#include "common/json.h"
#include "daemon/api/handlers.h"
#include "daemon/api/selection.h"
#include "daemon/engine/amend.h"
#include "daemon/engine/audit.h"
#include "daemon/engine/batches.h"
#include "daemon/engine/dependencies.h"
#include "daemon/engine/forced_start.h"
#include "daemon/engine/job_edit.h"
#include "daemon/engine/jobs.h"
#include "daemon/engine/prune.h"
#include "daemon/engine/resources.h"
#include "daemon/engine/task.h"
#include "daemon/engine/workers.h"

struct change_params {
    uint64_t given;
    int64_t signal, older_than;
    const json_t *set;
    struct buffer unset;
};

struct change;

struct change_kind {
    const char *action;
    enum job_event event;
    /* In place of the bare event. False if it does not apply, or, with an error, is refused. */
    bool (*apply)(struct change *change, struct job *job, struct error *error);
    struct field_table params;
    bool (*prepare)(struct change *change, struct error *error);
    /* A step of what is to be finished before the reply. True while there is more. */
    bool (*conclude)(const struct change *change);
    /* Optional: is told of each change of any job meanwhile. */
    void (*watch)(struct watch *watch, const struct job *job, enum job_state from);
    bool stops_starts;
    bool prunes; /* and so has no event */
};

struct change {
    struct sweep sweep;
    struct call *call;
    const struct change_kind *kind;
    struct change_params params;
    struct job_changes changes;
    json_t *audited; /* those, or the signal, as the audit has them */
    struct pruning pruning;
    int64_t began_at, count, refused;
    int64_t succeeded; /* those of `count` that had */
    struct error first_refusal;
    bool postponed; /* it goes on once dependencies have settled */
};

static void release(void *state)
{
    struct change *change = state;
    sweep_free(&change->sweep);
    fields_free(&job_fields, &change->changes.set);
    buffer_free(&change->params.unset);
    json_decref(change->audited);
    free(change);
}

static void apply(struct change *change, struct job *job)
{
    const struct change_kind *kind = change->kind;
    const struct event_details details = {.reason = "cancelled on request",
                                          .signal = (int)change->params.signal};
    const bool succeeded = job_state(job) == STATE_SUCCEEDED;
    struct error error = {0};
    struct audit_entry *entry = audit_change(job, change->call->uid, kind->action, change->audited);
    const enum job_event event =
        details.signal == SIGCONT && job->paused_at ? EVENT_RESUME : kind->event;
    const bool applied =
        kind->apply ? kind->apply(change, job, &error) : jobs_apply(job, event, &details);
    if (!applied)
        audit_withdraw(entry);
    change->succeeded += applied && succeeded;
    change->count += applied;
    if (!applied && error.message[0] && change->refused++ == 0)
        change->first_refusal = error;
}

static bool visit(struct sweep *sweep, const struct match *match)
{
    struct change *change = CONTAINER_OF(sweep, struct change, sweep);
    AUTO_JOB struct job job = {0};
    if (!store_job_load(engine->store, match->id, &job) ||
        !(sweep->selector.states & STATES(job_state(&job))))
        return true;
    change->postponed = change->kind->event == EVENT_RETRY && !dependencies_can_refresh(&job);
    if (change->postponed)
        sweep_return_to(sweep, job.id);
    else
        apply(change, &job);
    return !change->postponed;
}

static bool step(struct task *task)
{
    struct change *change = CONTAINER_OF(task, struct change, sweep.task);
    if ((change->kind->prunes || change->postponed) && dependencies_are_settling())
        return true;
    change->postponed = false;
    return sweep_step(task) || change->postponed ||
           (change->kind->conclude && change->kind->conclude(change));
}

static void done(struct task *task, const struct error *failure)
{
    const struct change *change = CONTAINER_OF(task, struct change, sweep.task);
    if (failure) {
        call_fail(change->call, failure);
        return;
    }
    json_t *result = json_pack("{sI}", "count", (json_int_t)change->count);
    if (change->kind->apply)
        json_object_update_new(result,
                               json_pack("{sI so}", "refused", (json_int_t)change->refused,
                                         "reason", json_sentence(change->first_refusal.message)));
    if (change->first_refusal.reason == ERROR_CEILING)
        json_object_set_new(result, "ceiling", json_true());
    if (change->kind->event == EVENT_RETRY && change->succeeded)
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
    change->sweep.selector.states &= kind->prunes ? STATES_FINAL : lifecycle_states(kind->event);
    call_park(call, PARKED_CHANGING, selection_bytes(&change->sweep.selector), error);
    if (kind->watch)
        call_watch(call, 0, kind->watch);
    sweep_init(&change->sweep);
    change->sweep.task =
        (struct task){.step = step, .done = done, .stops_starts = kind->stops_starts};
    task_start_now(&change->sweep.task);
    return true;
}

bool job_cancel(struct call *call, const json_t *params, struct error *error)
{
    static const struct change_kind kind = {"cancel", EVENT_CANCEL, .stops_starts = true};
    return change_jobs(&kind, call, params, error);
}

static bool name_signal(struct change *change, UNUSED struct error *error)
{
    change->audited = json_string(signal_format((int)change->params.signal).text);
    return true;
}

bool job_signal(struct call *call, const json_t *params, struct error *error)
{
    static const struct field fields[] = {
        {"signal", FIELD_SIGNAL, offsetof(struct change_params, signal), .required = true}};
    static const struct change_kind kind = {"signal", EVENT_SIGNAL, .params = FIELD_TABLE(fields),
                                            .prepare = name_signal};
    return change_jobs(&kind, call, params, error);
}

bool job_hold(struct call *call, const json_t *params, struct error *error)
{
    static const struct change_kind kind = {"hold", EVENT_HOLD, .stops_starts = true};
    return change_jobs(&kind, call, params, error);
}

bool job_release(struct call *call, const json_t *params, struct error *error)
{
    static const struct change_kind kind = {"release", .event = EVENT_RELEASE};
    return change_jobs(&kind, call, params, error);
}

/* A dependant that this call has revived, and that has ended again, is not retried twice. An end in
 * the future is not such a one: the clock was set back, or a node's is ahead. */
static bool retry(struct change *change, struct job *job, struct error *error)
{
    const int64_t end = job->latest.finished_at;
    return (end <= change->began_at || end > clock_wall_ms()) &&
           amend_retry(job, change->call->uid, &change->changes.set, error);
}

static bool is_reviving(const struct change *change)
{
    return change->count > 0 && dependencies_are_settling();
}

/* A job that is revived before the sweep has reached it counts as retried, so that the count does
 * not depend on where a slice ends. */
static void count_revived(struct watch *watch, const struct job *job, enum job_state from)
{
    struct change *change = CALL_OF(watch)->state;
    const struct scan *ahead = &change->sweep.scan;
    struct selector selector = change->sweep.selector;
    if (from != STATE_SKIPPED || job_state(job) != STATE_WAITING || job->id < ahead->first ||
        job->id > ahead->last || !(selector.states & STATES(from)) || !dependencies_are_applying())
        return;
    selector.states = STATES_ALL;
    change->count += store_job_matches(engine->store, &selector, job->id);
}

static bool read_settings(struct change *change, struct error *error)
{
    const json_t *set = change->params.set;
    if (set && !json_is_object(set))
        return error_set(error, ERROR_INVALID, "set: must be an object of a job's fields");
    if (!fields_read(set, &(struct field_target){&job_fields, &change->changes.set}, 1, error))
        return error_prefix(error, "set: ");
    change->audited = json_copy(json_iterable(set));
    return resources_check(&change->changes.set, NULL, error);
}

static bool read_needs(struct change *change, struct error *error)
{
    if (!read_settings(change, error))
        return false;
    size_t needs = 0;
    for (size_t need = JOB_CPUS; need <= JOB_USES; need++)
        needs += field_given(&change->changes.set, need);
    return !change->params.set || (needs && needs == job_changes_count(&change->changes)) ||
           error_set(error, ERROR_INVALID,
                     "set: must be an object with any of cpus, memory, gpus and uses");
}

bool job_retry(struct call *call, const json_t *params, struct error *error)
{
    static const struct field fields[] = {
        {"set", FIELD_JSON, .offset = offsetof(struct change_params, set)}};
    static const struct change_kind kind = {"retry",
                                            EVENT_RETRY,
                                            retry,
                                            FIELD_TABLE(fields),
                                            .prepare = read_needs,
                                            .conclude = is_reviving,
                                            .watch = count_revived};
    return change_jobs(&kind, call, params, error);
}

static bool read_changes(struct change *change, struct error *error)
{
    struct job_changes *changes = &change->changes;
    const struct buffer *unset = &change->params.unset;
    if (!read_settings(change, error) || !job_changes_unset(changes, unset, error))
        return false;
    if (job_changes_count(changes) == 0)
        return error_set(error, ERROR_INVALID, "set: must be an object of a job's fields");
    if (unset->length) {
        change->audited = change->audited ? change->audited : json_object();
        json_object_set_new(change->audited, "unset", json_words(unset));
    }
    change->sweep.selector.states &=
        STATES_UNSTARTED | (job_changes_suit_running(changes) ? STATES(STATE_RUNNING) : 0);
    return !changes->set.pool.length || pools_require(changes->set.pool.data, error);
}

static bool set(struct change *change, struct job *job, struct error *error)
{
    return job_edit(job, change->call->uid, &change->changes, error);
}

bool job_set(struct call *call, const json_t *params, struct error *error)
{
    static const struct field fields[] = {
        {"set", FIELD_JSON, .offset = offsetof(struct change_params, set)},
        {"unset", FIELD_WORDS, .offset = offsetof(struct change_params, unset)}};
    static const struct change_kind kind = {"set", EVENT_SET_IN_PLACE, set, FIELD_TABLE(fields),
                                            .prepare = read_changes};
    return change_jobs(&kind, call, params, error);
}

static bool start(struct change *change, struct job *job, struct error *error)
{
    return forced_start(job, change->call->uid, error);
}

bool job_start(struct call *call, const json_t *params, struct error *error)
{
    static const struct change_kind kind = {"start", EVENT_FORCE, .apply = start};
    return change_jobs(&kind, call, params, error);
}

static bool suspend(struct change *change, struct job *job, struct error *error)
{
    return amend_pause(job, change->call->uid, error);
}

bool job_pause(struct call *call, const json_t *params, struct error *error)
{
    static const struct change_kind kind = {"pause", EVENT_PAUSE, .apply = suspend};
    return change_jobs(&kind, call, params, error);
}

bool job_resume(struct call *call, const json_t *params, struct error *error)
{
    static const struct change_kind kind = {"resume", .event = EVENT_RESUME};
    return change_jobs(&kind, call, params, error);
}

static bool prune(struct change *change, struct job *job, struct error *error)
{
    if (change->params.older_than &&
        change->began_at - job->latest.finished_at < change->params.older_than)
        return false;
    return prune_job(&change->pruning, job) ||
           error_set(error, ERROR_REJECTED, "job %lld has unfinished dependants",
                     (long long)job->id);
}

static bool is_reclaiming(const struct change *change)
{
    if (change->count > 0 && prune_reclaim())
        return true;
    if (batches_trim())
        return true;
    if (change->count > 0)
        workers_erase_results();
    return false;
}

bool job_prune(struct call *call, const json_t *params, struct error *error)
{
    static const struct field fields[] = {
        {"older_than", FIELD_DURATION, .offset = offsetof(struct change_params, older_than)}};
    static const struct change_kind kind = {"prune", .apply = prune, .params = FIELD_TABLE(fields),
                                            .conclude = is_reclaiming, .prunes = true};
    return change_jobs(&kind, call, params, error);
}
