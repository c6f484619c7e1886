#include "daemon/engine/batches.h"

#include <stdlib.h>
#include <sys/param.h>

#include "common/clock.h"
#include "daemon/engine/batch_limits.h"
#include "daemon/engine/job_ids.h"
#include "daemon/engine/users.h"
#include "daemon/store/keyed_members.h"

#define TRIM_STEP 1000
/* How long a batch is left for its first job. */
#define UNUSED_KEPT_MS (3600L * 1000)

bool batches_find(int64_t uid, const char *name, int64_t *id, struct error *error)
{
    if (strchr(name, '/') && users_is_owner(uid))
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

int64_t batches_require(int64_t uid, const char *name, struct error *error)
{
    int64_t id = 0;
    const char *bare = name;
    if (!users_take_prefix(&uid, &bare) || (batches_find(uid, bare, &id, error) && !id))
        error_set(error, ERROR_NOT_FOUND, "there is no batch \"%s\"", name);
    return id;
}

bool batches_is_halted(const struct batch *batch)
{
    if (!batch || !(batch->halt || batch->halt_percent))
        return false;
    int64_t failures = 0, total = 0;
    for (enum job_state state = 0; state < STATE_COUNT; state++) {
        failures += state_is_retried(state) ? batch->counts[state] : 0;
        total += batch->counts[state];
    }
    return batch->halt ? failures >= batch->halt
                       : failures > 0 && failures * 100 >= batch->halt_percent * total;
}

int64_t batches_unfinished(const struct batch *batch)
{
    return batch->counts[STATE_WAITING] + batch->counts[STATE_QUEUED] +
           batch->counts[STATE_RUNNING];
}

int64_t batches_unsuccessful(const struct batch *batch)
{
    int64_t count = 0;
    for (enum job_state state = STATE_SUCCEEDED + 1; state < STATE_COUNT; state++)
        count += batch->counts[state];
    return count;
}

static void widen(struct batch *batch, int64_t job)
{
    batch->first_job = batch->first_job ? MIN(batch->first_job, job) : job;
    batch->last_job = MAX(batch->last_job, job);
}

void batches_add_keyed(int64_t id, const struct job *job)
{
    if (id == job->batch || !store_keyed_add(engine->store, id, job, job_ids_last()))
        return;
    struct batch *batch = store_batch_edit(engine->store, id);
    if (!batch)
        return;
    batch->keyed++;
    widen(batch, job->id);
}

int64_t batches_count(const struct batch *batch, int64_t by_state[STATE_COUNT])
{
    memcpy(by_state, batch->counts, sizeof(batch->counts));
    return batch->pruned +
           (batch->keyed ? store_keyed_count(engine->store, batch->id, by_state) : 0);
}

void batches_open_for(struct job *job, int64_t now)
{
    if (job->spec.batch.length && !job->batch)
        job->batch = store_batch_open(engine->store, job->uid, job->spec.batch.data, now);
}

void batches_inherit_notices(int64_t id, const struct pool_settings *pool)
{
    struct batch *batch = store_batch_edit(engine->store, id);
    if (!batch || batch->took_defaults)
        return;
    batch->took_defaults = true;
    struct notice_spec own = {0};
    store_batch_get_notices(engine->store, id, &own);
    const struct notice_spec whole = notice_spec_inherit(&own, pool, false);
    store_batch_set_notices(engine->store, id, &whole);
    fields_free(&notice_fields, &own);
}

void batches_note_move(const struct job *job, enum job_state from)
{
    const enum job_state to = job_state(job);
    if (job->spec.key.length && from != to && from != STATE_NEW)
        store_keyed_update(engine->store, job, false);
    struct batch *batch = from != to ? store_batch_edit(engine->store, job->batch) : NULL;
    if (!batch)
        return;
    batch->counts[to]++;
    if (!batch->first_with_output &&
        (job->latest.streams[STREAM_STDOUT].kept || job->latest.streams[STREAM_STDERR].kept))
        batch->first_with_output = job->id;
    batch->had_failure |= to > STATE_SUCCEEDED;
    if (from == STATE_NEW) {
        widen(batch, job->id);
        return;
    }
    batch->counts[from]--;
    if (to == STATE_RUNNING)
        batch_limits_note_start(job);
    else if (to != STATE_QUEUED)
        batch_limits_recheck(job->batch);
}

void batches_note_transfer(const struct job *job, int64_t from)
{
    if (from == job->batch)
        return;
    struct batch *batch = store_batch_edit(engine->store, from);
    if (batch)
        batch->counts[job_state(job)]--;
    batch_limits_recheck(from);
    if (!(batch = store_batch_edit(engine->store, job->batch)))
        return;
    batch->counts[job_state(job)]++;
    widen(batch, job->id);
}

void batches_name_parent(int64_t parent, struct buffer *out)
{
    const struct batch *batch = parent < 0 ? store_batch(engine->store, -parent) : NULL;
    if (batch)
        buffer_printf(out, "batch %s", batch->name);
    else
        buffer_printf(out, "job %lld", (long long)parent);
}

bool batches_check_room(int64_t uid, struct error *error)
{
    const int64_t most = engine->config->daemon.max_batches_per_user;
    return users_is_owner(uid) || store_batch_count(engine->store, uid) < most ||
           error_set(error, ERROR_REJECTED,
                     "user %s has %lld batches, which is max_batches_per_user; join one of them, "
                     "or free some with `poolctl prune`",
                     users_name(uid), (long long)most);
}

bool batches_trim(void)
{
    const int64_t kept = engine->config->daemon.max_batches_per_user / 2;
    for (int64_t uid = 0; (uid = store_batch_next_user(engine->store, uid)) > 0;) {
        const int64_t excess =
            users_is_owner(uid) ? 0 : store_batch_count(engine->store, uid) - kept;
        if (excess > 0 && store_batches_drop_oldest(engine->store, uid, MIN(excess, TRIM_STEP),
                                                    clock_wall_ms() - UNUSED_KEPT_MS))
            return true;
    }
    return false;
}
