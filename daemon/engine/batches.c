#include "daemon/engine/batches.h"

#include <stdlib.h>
#include <sys/param.h>

#include "daemon/engine/dependencies.h"
#include "daemon/engine/jobs.h"
#include "daemon/engine/users.h"
#include "daemon/store/keyed_members.h"

bool batches_find(struct engine *engine, int64_t uid, const char *name, int64_t *id,
                  struct error *error)
{
    if (strchr(name, '/') && users_is_owner(engine, uid))
        return error_set(error, ERROR_INVALID,
                         "batch: \"%.80s\" is not a name; USER/NAME can select another user's "
                         "jobs, but a batch takes only its own user's",
                         name);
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
    const char *bare = name;
    if (!users_take_prefix(engine, &uid, &bare) ||
        (batches_find(engine, uid, bare, &id, error) && !id))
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

void batches_add_keyed(struct engine *engine, int64_t id, const struct job *job)
{
    if (id == job->batch || !store_keyed_add(engine->store, id, job, engine->last_id))
        return;
    struct batch *batch = store_batch_edit(engine->store, id);
    if (!batch)
        return;
    batch->keyed++;
    batch->first_job = batch->first_job ? MIN(batch->first_job, job->id) : job->id;
    batch->last_job = MAX(batch->last_job, job->id);
}

static void note_keyed_move(struct engine *engine, const struct job *job, enum job_state from)
{
    store_keyed_update(engine->store, job, false);
    if (state_is_final(from) == state_is_final(job_state(job)))
        return;
    for (int64_t id = 0; (id = store_keyed_next_batch(engine->store, job->id, id));)
        dependencies_unsettle(engine, -id);
}

void batches_note_move(struct engine *engine, const struct job *job, enum job_state from)
{
    const enum job_state to = job_state(job);
    if (job->spec.key.length && from != to && from != STATE_COUNT)
        note_keyed_move(engine, job, from);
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
    if (to != STATE_QUEUED && to != STATE_RUNNING)
        batch_limits_loosen(engine, job->batch);
}

static bool cancel_unstarted(struct engine *engine, struct sweep *sweep, const struct match *match)
{
    (void)sweep;
    AUTO_JOB struct job job = {0};
    if (store_job_load(engine->store, match->id, &job) && job_state(&job) < STATE_RUNNING)
        jobs_cancel(engine, &job, "its batch was halted after too many failures");
    return true;
}

static void end_halt(struct engine *engine, struct task *task, const struct error *failure)
{
    struct sweep *sweep = CONTAINER_OF(task, struct sweep, task);
    struct batch *batch = failure ? NULL : store_batch_edit(engine->store, sweep->selector.batch);
    if (batch)
        batch->halting = false;
    free(sweep);
}

/* That it is under way is stored, since a restart must finish it, yet spare a job that was retried
 * once it was over. */
static void begin_halt(struct engine *engine, int64_t id)
{
    struct batch *batch = store_batch_edit(engine->store, id);
    if (!batch)
        return;
    batch->halting = true;
    struct sweep *sweep = xcalloc(1, sizeof(*sweep));
    *sweep = (struct sweep){
        .task = {.step = sweep_step, .done = end_halt, .bars_start = true},
        .selector = {.batch = id,
                     .states = STATES(STATE_WAITING) | STATES(STATE_QUEUED),
                     .uid = ANY_USER,
                     .without_keyed = true},
        .scan = {batch->first_job, batch->last_job, false},
        .visit = cancel_unstarted,
    };
    task_start(engine, &sweep->task);
}

void batches_check_halt(struct engine *engine, int64_t id)
{
    const struct batch *batch = store_batch(engine->store, id);
    if (batches_is_halted(batch) && batch->counts[STATE_WAITING] + batch->counts[STATE_QUEUED] > 0)
        begin_halt(engine, id);
}

void batches_resume(struct engine *engine)
{
    for (int64_t id = 0; (id = store_batch_next_halting(engine->store, id));)
        begin_halt(engine, id);
    batch_limits_resume(engine);
}
