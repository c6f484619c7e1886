/* The methods that do one thing to each job of a selector, and count those that it applied to. */
#include <stdlib.h>

#include "daemon/api/methods.h"
#include "daemon/api/selection.h"
#include "daemon/engine/jobs.h"

struct change_params {
    uint64_t given;
    int64_t signal;
};

struct change_kind {
    unsigned states; /* those that it can apply to */
    bool (*apply)(struct engine *engine, struct job *job, const struct change_params *params);
    struct field_table params;
};

struct change {
    struct sweep sweep;
    struct call *call;
    const struct change_kind *kind;
    struct change_params params;
    int64_t count;
};

static void release(struct engine *engine, void *state)
{
    struct change *change = state;
    task_withdraw(engine, &change->sweep.task);
    selector_free(&change->sweep.selector);
    fields_free(&change->kind->params, &change->params);
    free(change);
}

static bool visit(struct engine *engine, struct sweep *sweep, const struct match *match)
{
    struct change *change = CONTAINER_OF(sweep, struct change, sweep);
    AUTO_JOB struct job job = {0};
    if (store_job_load(engine->store, match->id, &job) &&
        (sweep->selector.states & STATES(job_state(&job))))
        change->count += change->kind->apply(engine, &job, &change->params);
    return true;
}

static void done(struct engine *engine, struct task *task, const struct error *failure)
{
    (void)engine;
    const struct change *change = CONTAINER_OF(task, struct change, sweep.task);
    if (failure)
        call_fail(change->call, failure);
    else
        call_reply(change->call, json_pack("{sI}", "count", (json_int_t)change->count));
}

static bool change_jobs(const struct change_kind *kind, struct call *call, const json_t *params,
                        struct error *error)
{
    struct change *change = xcalloc(1, sizeof(*change));
    *change =
        (struct change){.sweep = {.task.done = done, .visit = visit}, .call = call, .kind = kind};
    call_own(call, change, release);
    const struct field_target own = {&kind->params, &change->params};
    if (!selection_read(call, params, &own, true, &change->sweep.selector, error))
        return false;
    change->sweep.selector.states &= kind->states;
    call_park(call, PARKED_CHANGING, selection_bytes(&change->sweep.selector), error);
    sweep_init(call->engine, &change->sweep);
    task_start_now(call->engine, &change->sweep.task);
    return true;
}

static bool cancel(struct engine *engine, struct job *job, const struct change_params *params)
{
    (void)params;
    return jobs_cancel(engine, job, "cancelled on request");
}

bool job_cancel(struct call *call, const json_t *params, struct error *error)
{
    static const struct change_kind kind = {.states = STATES_UNFINISHED, .apply = cancel};
    return change_jobs(&kind, call, params, error);
}

static bool send_signal(struct engine *engine, struct job *job, const struct change_params *params)
{
    return jobs_signal(engine, job, (int)params->signal);
}

bool job_signal(struct call *call, const json_t *params, struct error *error)
{
    static const struct field fields[] = {
        {"signal", FIELD_SIGNAL, offsetof(struct change_params, signal), .required = true}};
    static const struct change_kind kind = {STATES(STATE_RUNNING), send_signal,
                                            FIELD_TABLE(fields)};
    return change_jobs(&kind, call, params, error);
}
