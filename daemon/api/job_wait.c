/* job.wait and job.await. */
#include <stdlib.h>

#include "daemon/api/handlers.h"
#include "daemon/api/record.h"
#include "daemon/api/selection.h"
#include "daemon/engine/job_ids.h"
#include "daemon/engine/task.h"
#include "daemon/engine/users.h"
#include "daemon/engine/watch.h"
#include "daemon/store/pruned.h"

#define PROGRESS_EVERY 100
/* Every change of a job is shown to every job.await, so each counts for more than its memory. */
#define AWAIT_BYTES 8192
#define REMARKED_MOST 10

static void on_job_changed(struct watch *watch, const struct job *job, UNUSED enum job_state from)
{
    struct call *call = CALL_OF(watch);
    if (state_is_final(job_state(job)))
        call_reply(call, call_is_heard(call) ? record_of_job(job) : NULL);
}

bool job_wait(struct call *call, const json_t *params, struct error *error)
{
    AUTO_JOB struct job job = {0};
    if (!params_read_job(call, params, &job, error))
        return false;
    if (state_is_final(job_state(&job)))
        return call_reply(call, record_of_job(&job));
    call_watch(call, job.id, on_job_changed);
    call_lend(call, (struct loan){.job = job.id});
    return call_park(call, PARKED_WAITING, sizeof(call->watch), error);
}

/* A sweep counts the jobs by state; behind it, a watch keeps the counts true. */
struct awaiter {
    struct sweep sweep;
    struct call *call;
    uv_timer_t progress_timer;
    bool any, progress;
    int64_t newest, total, unfinished, first;
    int64_t counts[STATE_COUNT];
    int64_t pruned[STATE_COUNT];     /* the unsuccessful ones that the sweep came too late for */
    int64_t remarked[REMARKED_MOST]; /* jobs that succeeded, yet have a reason */
    size_t remarked_count;
};

static void free_awaiter(uv_handle_t *timer)
{
    free(timer->data);
}

static void release_awaiter(void *state)
{
    struct awaiter *awaiter = state;
    sweep_free(&awaiter->sweep);
    uv_close((uv_handle_t *)&awaiter->progress_timer, free_awaiter);
}

static json_t *totals(const struct awaiter *awaiter, const char *key, json_t *value)
{
    return json_pack("{sI so so}", "total", (json_int_t)awaiter->total, "states",
                     record_of_states(awaiter->counts), key, value);
}

static void on_progress(uv_timer_t *timer)
{
    const struct awaiter *awaiter = timer->data;
    if (awaiter->call->id)
        call_notify(awaiter->call, "job.progress",
                    totals(awaiter, "request", json_incref(awaiter->call->id)));
}

static json_t *result_of(const struct awaiter *awaiter)
{
    json_t *result = totals(awaiter, "first", integer_or_null(awaiter->first));
    json_t *remarked = json_array();
    for (size_t i = 0; i < awaiter->remarked_count; i++)
        json_array_append_new(remarked, json_integer(awaiter->remarked[i]));
    json_object_update_new(
        result, json_pack("{sI so so sI}", "last_id", (json_int_t)awaiter->newest, "remarked",
                          remarked, "pruned_states", record_of_states(awaiter->pruned),
                          "forgotten_up_to", (json_int_t)store_pruned_forgotten(engine->store)));
    return result;
}

static void conclude(struct awaiter *awaiter)
{
    if (awaiter->sweep.task.active)
        return;
    if (awaiter->unfinished == 0 || (awaiter->any && awaiter->first)) {
        call_mark_following(awaiter->call);
        call_reply(awaiter->call, result_of(awaiter));
    } else if (awaiter->progress && !uv_is_active((uv_handle_t *)&awaiter->progress_timer)) {
        uv_timer_start(&awaiter->progress_timer, on_progress, PROGRESS_EVERY, 0);
    }
}

static void count(struct awaiter *awaiter, int64_t id, enum job_state state, int64_t change)
{
    awaiter->total += change;
    awaiter->counts[state] += change;
    if (!state_is_final(state))
        awaiter->unfinished += change;
    else if (change > 0 && !awaiter->first)
        awaiter->first = id;
    else if (change < 0 && awaiter->first == id)
        awaiter->first = 0;
}

static void count_in(struct awaiter *awaiter, const struct match *match)
{
    count(awaiter, match->id, match->state, 1);
    if (match->state == STATE_SUCCEEDED && match->has_reason &&
        awaiter->remarked_count < REMARKED_MOST)
        awaiter->remarked[awaiter->remarked_count++] = match->id;
}

static bool visit(struct sweep *sweep, const struct match *match)
{
    count_in(CONTAINER_OF(sweep, struct awaiter, sweep), match);
    return true;
}

/* A window's jobs and its pruned ones are counted in one step, so none is missed or comes twice. */
static bool step(struct task *task)
{
    struct awaiter *awaiter = CONTAINER_OF(task, struct awaiter, sweep.task);
    const struct sweep *sweep = &awaiter->sweep;
    const int64_t first = sweep->scan.first;
    const bool more = sweep_step(task);
    store_pruned_count(engine->store, &sweep->selector,
                       (struct id_range){first, more ? sweep->scan.first - 1 : awaiter->newest},
                       awaiter->pruned);
    return more;
}

static void on_swept(struct task *task, UNUSED const struct error *failure)
{
    conclude(CONTAINER_OF(task, struct awaiter, sweep.task));
}

static void on_any_changed(struct watch *watch, const struct job *job, enum job_state from)
{
    struct awaiter *awaiter = CALL_OF(watch)->state;
    const struct sweep *sweep = &awaiter->sweep;
    const bool counted = job->id <= (sweep->task.active ? sweep->scan.first - 1 : awaiter->newest);
    if (!counted || !selector_has_user(&sweep->selector, job->uid) || from == STATE_NEW ||
        !selector_has_id(&sweep->selector, job->id))
        return;
    count(awaiter, job->id, from, -1);
    count_in(awaiter,
             &(struct match){job->id, job_state(job), .has_reason = job->latest.reason.length > 0});
    conclude(awaiter);
}

struct await_params {
    uint64_t given;
    const json_t *ids;
    int64_t any, progress;
};

static const struct field await_fields[] = {
    {"ids", FIELD_JSON, offsetof(struct await_params, ids), .required = true},
    {"any", FIELD_BOOL, .offset = offsetof(struct await_params, any)},
    {"progress", FIELD_BOOL, .offset = offsetof(struct await_params, progress)},
};

bool job_await(struct call *call, const json_t *params, struct error *error)
{
    struct await_params read = {0};
    if (!PARAMS_READ(params, await_fields, &read, error))
        return false;
    struct awaiter *awaiter = xcalloc(1, sizeof(*awaiter));
    *awaiter = (struct awaiter){
        .sweep = {.task = {.done = on_swept, .only_reads = true},
                  .selector = SELECTOR_ALL,
                  .visit = visit},
        .call = call,
        .progress_timer.data = awaiter,
        .any = read.any,
        .progress = read.progress,
        .newest = job_ids_last(),
    };
    awaiter->sweep.selector.uid = users_scope(call->uid);
    uv_timer_init(engine->loop, &awaiter->progress_timer);
    call_own(call, awaiter, release_awaiter);
    if (!selection_read_ids(read.ids, &awaiter->sweep.selector, error) ||
        !call_park(call, PARKED_WAITING, AWAIT_BYTES + selection_bytes(&awaiter->sweep.selector),
                   error))
        return false;
    call_watch(call, 0, on_any_changed);
    call_lend(call, (struct loan){.jobs = &awaiter->sweep.selector});
    sweep_init(&awaiter->sweep);
    awaiter->sweep.task.step = step;
    task_start_now(&awaiter->sweep.task);
    return true;
}
