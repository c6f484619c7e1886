#include "daemon/engine/batches.h"

#include <stdlib.h>

#include "daemon/engine/dependencies.h"
#include "daemon/engine/jobs.h"

#define STATES_ACTIVE (STATES(STATE_QUEUED) | STATES(STATE_RUNNING))

bool batches_find(struct engine *engine, int64_t uid, const char *name, int64_t *id,
                  struct error *error)
{
    const char *colon = strchrnul(name, ':');
    AUTO_FREE char *base = xasprintf("%.*s", (int)(colon - name), name);
    if (!field_check_name(base, error))
        return error_prefix(error, "batch: ");
    char *end = NULL;
    const int64_t generation = *colon ? strtoll(colon + 1, &end, 10) : 0;
    if (*colon && (generation < 1 || *end))
        return error_set(error, ERROR_INVALID, "batch: \"%.80s\" is not NAME or NAME:N", name);
    *id = store_batch_find(engine->store, uid, base, generation);
    return *id || !*colon || error_set(error, ERROR_NOT_FOUND, "there is no batch \"%s\"", name);
}

int64_t batches_require(struct engine *engine, int64_t uid, const char *name, struct error *error)
{
    int64_t id = 0;
    if (batches_find(engine, uid, name, &id, error) && !id)
        error_set(error, ERROR_NOT_FOUND, "there is no batch \"%s\"", name);
    return id;
}

bool batches_is_halted(const struct batch *batch)
{
    int64_t failures = 0;
    for (enum job_state state = 0; batch && state < STATE_COUNT; state++)
        failures += state_is_retried(state) ? batch->counts[state] : 0;
    return batch && batch->halt && failures >= batch->halt;
}

static bool has_room(const struct batch *batch, int64_t besides)
{
    return !batch || !batch->limit ||
           batch->counts[STATE_QUEUED] + batch->counts[STATE_RUNNING] - besides < batch->limit;
}

static const struct set_entry *first_filed(const struct engine *engine, int64_t batch)
{
    const struct set_entry *first =
        ordered_set_from(&engine->limits.filed, (struct set_entry){batch, 0});
    return first && first->key == batch ? first : NULL;
}

/* Lets one job go, of a batch that may have room. */
static bool release(struct engine *engine, struct task *task)
{
    (void)task;
    const struct set_entry *loose = ordered_set_from(&engine->limits.loose, SET_START);
    if (!loose)
        return false;
    const struct set_entry *next = first_filed(engine, loose->key);
    AUTO_JOB struct job job = {0};
    if (next && has_room(store_batch(engine->store, loose->key), 0) &&
        store_job_load(engine->store, next->id, &job))
        jobs_review(engine, &job);
    else
        ordered_set_remove(&engine->limits.loose, *loose);
    return true;
}

void batches_loosen(struct engine *engine, int64_t id)
{
    if (!first_filed(engine, id))
        return;
    ordered_set_add(&engine->limits.loose, (struct set_entry){id, 0});
    engine->limits.release.step = release;
    task_start(engine, &engine->limits.release);
}

void batches_note_move(struct engine *engine, const struct job *job, enum job_state from)
{
    const enum job_state to = job_state(job);
    struct batch *batch = from != to ? store_batch_edit(engine->store, job->batch) : NULL;
    if (!batch)
        return;
    batch->counts[to]++;
    if (from == STATE_COUNT) {
        batch->first_job = batch->first_job ? batch->first_job : job->id;
        batch->last_job = job->id;
        return;
    }
    batch->counts[from]--;
    if (batch->watched && state_is_final(from) != state_is_final(to))
        dependencies_unsettle(engine, -job->batch);
    if (!(STATES(to) & STATES_ACTIVE))
        batches_loosen(engine, job->batch);
}

bool batches_hold_back(struct engine *engine, const struct job *job)
{
    if (!job->batch)
        return false;
    const struct set_entry *first = first_filed(engine, job->batch);
    return (first && first->id < job->id) ||
           !has_room(store_batch(engine->store, job->batch),
                     (STATES(job_state(job)) & STATES_ACTIVE) != 0);
}

void batches_file(struct engine *engine, const struct job *job)
{
    ordered_set_add(&engine->limits.filed, (struct set_entry){job->batch, job->id});
}

void batches_unfile(struct engine *engine, const struct job *job)
{
    ordered_set_remove(&engine->limits.filed, (struct set_entry){job->batch, job->id});
}

static bool cancel_unstarted(struct engine *engine, struct sweep *sweep, const struct match *match)
{
    (void)sweep;
    AUTO_JOB struct job job = {0};
    if (store_job_load(engine->store, match->id, &job) && job_state(&job) != STATE_RUNNING)
        jobs_cancel(engine, &job, "its batch was halted after too many failures");
    return true;
}

static void free_sweep(struct engine *engine, struct task *task, const struct error *failure)
{
    (void)engine;
    (void)failure;
    free(CONTAINER_OF(task, struct sweep, task));
}

void batches_check_halt(struct engine *engine, int64_t id)
{
    const struct batch *batch = store_batch(engine->store, id);
    if (!batches_is_halted(batch) ||
        batch->counts[STATE_WAITING] + batch->counts[STATE_QUEUED] == 0)
        return;
    struct sweep *sweep = xcalloc(1, sizeof(*sweep));
    *sweep = (struct sweep){
        .task = {.step = sweep_step, .done = free_sweep, .bars_start = true},
        .selector = {.batch = id,
                     .states = STATES(STATE_WAITING) | STATES(STATE_QUEUED),
                     .uid = ANY_USER},
        .scan = {batch->first_job, batch->last_job, false},
        .visit = cancel_unstarted,
    };
    task_start(engine, &sweep->task);
}

void batches_resume(struct engine *engine)
{
    for (int64_t id = 0; (id = store_batch_next_haltable(engine->store, id));)
        batches_check_halt(engine, id);
    struct set_entry from = SET_START;
    for (const struct set_entry *filed; (filed = ordered_set_from(&engine->limits.filed, from));) {
        from = (struct set_entry){filed->key + 1, 0};
        batches_loosen(engine, filed->key);
    }
}
