#include "daemon/engine/why.h"

#include "common/clock.h"
#include "common/outcome_reason.h"
#include "daemon/core/lineup.h"
#include "daemon/core/rate.h"
#include "daemon/engine/batch_limits.h"
#include "daemon/engine/batches.h"
#include "daemon/engine/dependencies.h"
#include "daemon/engine/high_water.h"
#include "daemon/engine/jobs.h"
#include "daemon/engine/why_resources.h"
#include "daemon/engine/workers.h"
#include "daemon/store/scan.h"

#define DEPENDENCIES_SHOWN 5

static const struct {
    const char *cause, *brief;
} names[] = {
    [WAIT_NONE] = {"queue"},
    [WAIT_HELD] = {"held", "held until it is released"},
    [WAIT_DEPENDENCY] = {"dependency", "waiting for its dependencies"},
    [WAIT_TIME] = {"time", "not due yet"},
    [WAIT_BATCH_LIMIT] = {"batch-limit", "waiting for its turn under the batch's limit"},
    [WAIT_POOL_MISSING] = {"pool-missing"},
    [WAIT_STOPPING] = {"stopping"},
    [WAIT_DAEMON_PAUSED] = {"paused"},
    [WAIT_PAUSED] = {"paused"},
    [WAIT_NO_WORKER] = {"no-worker"},
    [WAIT_MAX_SIZE] = {"queue"},
    [WAIT_CORE_SIZE] = {"queue"},
    [WAIT_ALLOCATION] = {"backend"},
    [WAIT_BULK_CHANGE] = {"queue"},
    [WAIT_RESOURCES] = {"resources"},
    [WAIT_CEILING] = {"ceiling"},
    [WAIT_RATE] = {"rate", "waiting for its turn under the batch's rate"},
    [WAIT_SETTLING] = {"queue"},
    [WAIT_LOAD] = {"load"},
    [WAIT_MEMORY_FREE] = {"memory-free"},
};

static enum wait_reason first_wait(const struct job *job)
{
    const enum wait_reason first =
        (enum wait_reason)__builtin_ctz(jobs_waits(job) | WAITS(WAIT_BATCH_LIMIT));
    return first == WAIT_BATCH_LIMIT && batch_limits_is_pacing(job->batch) ? WAIT_RATE : first;
}

const char *why_cause(const struct job *job)
{
    return job_state(job) == STATE_WAITING ? names[first_wait(job)].cause : NULL;
}

static bool is_in_doubt(const struct job *job)
{
    return strcmp(buffer_text(&job->latest.reason), SENTENCE_IN_DOUBT) == 0;
}

const char *why_in_brief(const struct job *job)
{
    if (job_state(job) >= STATE_RUNNING)
        return NULL;
    const struct hosted_pool *pool = pools_of_job(job);
    if (job_state(job) == STATE_QUEUED && !pools_trouble(pool) && why_resources_keep_back(job))
        return "waiting for resources";
    if (job_state(job) == STATE_QUEUED && !pools_trouble(pool) && pool->core.starting &&
        pool->core.starting == pool->core.workers)
        return "waiting for an allocation on Slurm";
    if (job_state(job) == STATE_QUEUED || !pool->defined)
        return pools_trouble(pool);
    const enum wait_reason reason = first_wait(job);
    if (reason == WAIT_HELD && is_in_doubt(job))
        return NULL;
    return reason == WAIT_TIME && job->latest.reason.length ? NULL : names[reason].brief;
}

/* Whether the job has this reason. If so, a clause on it is to follow. */
static bool begin_cause(struct explanation *why, unsigned waits, enum wait_reason reason)
{
    if (!(waits & WAITS(reason)))
        return false;
    buffer_printf(&why->reason, "%s", why->cause ? "; " : "");
    buffer_printf(&why->advice, "%s", why->advice.length ? "; " : "");
    why->cause = why->cause ? why->cause : names[reason].cause;
    return true;
}

static void name_dependencies(struct explanation *why, int64_t job, enum edge_status status,
                              int64_t count)
{
    struct edge_list *edges = &why->waits_for;
    store_edges_to(engine->store, job, 1U << status, DEPENDENCIES_SHOWN, edges);
    for (size_t i = 0; i < edges->count; i++) {
        enum job_state state;
        buffer_printf(&why->reason, "%s", i ? ", " : "");
        batches_name_parent(edges->items[i].parent, &why->reason);
        if (store_job_state(engine->store, edges->items[i].parent, ANY_USER, &state))
            buffer_printf(&why->reason, " (%s)", state_name(state));
    }
    if (count > (int64_t)edges->count)
        buffer_printf(&why->reason, " and %lld more", (long long)count - (long long)edges->count);
}

static void explain_batch(const struct job *job, unsigned waits, struct explanation *why)
{
    const struct batch *batch = store_batch(engine->store, job->batch);
    if (batch && first_wait(job) == WAIT_RATE && begin_cause(why, WAITS(WAIT_RATE), WAIT_RATE)) {
        buffer_printf(&why->reason, "batch %s starts its jobs in turn, at %s", batch->name,
                      rate_format(batch->rate).text);
        buffer_printf(&why->advice, "its turn comes as earlier jobs of the batch start");
    } else if (batch && batch->limit && begin_cause(why, waits, WAIT_BATCH_LIMIT)) {
        buffer_printf(&why->reason, "batch %s may have only %lld queued or running at once",
                      batch->name, (long long)batch->limit);
        buffer_printf(&why->advice, "its turn comes as earlier jobs of the batch end");
    }
}

static void explain_waiting(const struct job *job, struct explanation *why)
{
    const long long id = job->id;
    const unsigned waits = jobs_waits(job);
    if (begin_cause(why, waits, WAIT_HELD)) {
        buffer_printf(&why->reason, "%s", is_in_doubt(job) ? SENTENCE_IN_DOUBT : "it is held");
        buffer_printf(&why->advice, "`poolctl release %lld` lets it go", id);
    }
    if (begin_cause(why, waits, WAIT_DEPENDENCY)) {
        buffer_printf(&why->reason, "it waits for ");
        name_dependencies(why, id, EDGE_PENDING, job->pending_edges);
        buffer_printf(&why->advice, "it is queued once its dependencies have ended; `poolctl why` "
                                    "on one says what holds that back");
    }
    if (begin_cause(why, waits, WAIT_TIME)) {
        const int64_t left = job->due_at - clock_wall_ms();
        buffer_printf(&why->reason, "%s is due at %s, in %s",
                      job->retries_used ? "its retry" : "it", time_format(job->due_at).text,
                      duration_format(left > 0 ? (left + 999) / 1000 * 1000 : 0).text);
        buffer_printf(&why->advice, "`poolctl start %lld` runs it now", id);
    }
    if (!why->cause)
        explain_batch(job, waits, why);
    if (!why->cause && begin_cause(why, WAITS(WAIT_BULK_CHANGE), WAIT_BULK_CHANGE))
        buffer_printf(&why->reason, "a change to many jobs is under way, and has yet to reach it");
}

static void explain_busy_pool(const struct hosted_pool *pool, enum wait_reason reason,
                              struct explanation *why)
{
    const struct pool *core = &pool->core;
    const long long workers = pool_size(core), most = core->rules.max_size;
    buffer_printf(&why->reason, ", and all of its workers (%lld) are busy", workers);
    if (reason == WAIT_MAX_SIZE) {
        buffer_printf(&why->reason, "; it is at its max_size of %lld", most);
        buffer_printf(&why->advice,
                      "`poolctl pool set %s --core-size %lld --max-size %lld` adds a worker",
                      pool->name, workers + 1, workers + 1);
        return;
    }
    buffer_printf(&why->reason,
                  "; the pool grows past its core_size of %lld towards its max_size of %lld only "
                  "for a job that finds the queue full, and ",
                  (long long)core->rules.core_size, most);
    if (core->rules.capacity == UNBOUNDED)
        buffer_printf(&why->reason, "an unbounded queue is never full");
    else
        buffer_printf(&why->reason, "the queue was not full (now %lld of %lld)",
                      (long long)pool_queued(core), (long long)core->rules.capacity);
    buffer_printf(
        &why->advice,
        "`poolctl pool set %s --growth eager` or `--core-size %lld` starts more workers now",
        pool->name, most);
}

static void explain_throttle(const struct hosted_pool *pool, enum wait_reason reason,
                             struct explanation *why)
{
    const struct pool_settings *settings = &pool->settings;
    const char *flag = "--rate none";
    if (reason == WAIT_SETTLING) {
        buffer_printf(&why->reason, ", which under start_when adds its jobs one by one");
        return;
    }
    if (reason == WAIT_RATE) {
        buffer_printf(&why->reason, ", which starts jobs at %s", rate_format(settings->rate).text);
        buffer_printf(
            &why->reason, "; its next turn is at %s",
            time_format((pool->throttle.last_start + rate_interval(settings->rate)) / 1000).text);
    } else if (reason == WAIT_LOAD) {
        buffer_printf(&why->reason, ", which starts jobs only at a load below %s; it is %s",
                      amount_format(settings->start_when.load_below).text,
                      amount_format(pool->throttle.load).text);
        flag = "--start-when-load-below none";
    } else {
        buffer_printf(&why->reason, ", which starts jobs only with %s of memory free; there is %s",
                      size_format(settings->start_when.memory_free).text,
                      size_format(pool->throttle.memory_available).text);
        flag = "--start-when-memory-free 0";
    }
    buffer_printf(&why->advice, "`poolctl pool set %s %s` lifts that", pool->name, flag);
}

static void explain_ceiling(const struct hosted_pool *pool, struct explanation *why)
{
    buffer_printf(&why->reason,
                  ", where its user has reached the ceilings.running_per_user of %lld",
                  (long long)pool->settings.ceilings.running_per_user);
    buffer_printf(&why->advice, "it can start once one of that user's jobs has ended");
}

static void explain_order(const struct job *job, const struct hosted_pool *pool,
                          struct explanation *why)
{
    static const char *const rivals[] = {
        [FAIR_NONE] = "", [FAIR_USER] = " of the same user", [FAIR_BATCH] = " in the same batch"};
    const int64_t fair = pool->settings.fair;
    if (fair == FAIR_USER)
        buffer_printf(&why->reason, "; each start goes to the user who has used least lately, so "
                                    "its number is an estimate");
    if (fair == FAIR_BATCH)
        buffer_printf(&why->reason, "; batches and loose jobs take turns");
    if (why->position > 1 && pool->settings.queue == QUEUE_PRIORITY)
        buffer_printf(&why->advice,
                      "; `poolctl set %lld --priority N` moves it ahead of lower priorities%s",
                      (long long)job->id, rivals[fair]);
}

static void explain_queued(const struct job *job, int64_t viewer, struct explanation *why)
{
    const long long id = job->id;
    const struct hosted_pool *pool = pools_of_job(job);
    const enum wait_reason reason = pool_why(&pool->core, job_ticket(job));
    why->cause = names[reason].cause;
    why->position = lineup_position(dispatcher_turns(pool->core.dispatcher), job_ticket(job));
    buffer_printf(&why->reason, "it is number %lld of %lld in the queue of pool %s",
                  (long long)why->position, (long long)pool_queued(&pool->core), pool->name);
    if (reason == WAIT_POOL_MISSING) {
        buffer_printf(&why->reason, ", which has left the config");
        buffer_printf(
            &why->advice,
            "put the pool back, by a reload or `pool add`; or `poolctl set %lld --to-pool NAME`",
            id);
    } else if (reason == WAIT_STOPPING) {
        buffer_printf(&why->reason, ", and %s",
                      engine->failure ? engine->failure->message : "the daemon is stopping");
    } else if (reason == WAIT_DAEMON_PAUSED) {
        buffer_printf(&why->reason, ", and the daemon is paused");
        buffer_printf(&why->advice, "`poolctl daemon resume` lets it start jobs");
    } else if (reason == WAIT_CEILING) {
        explain_ceiling(pool, why);
    } else if (reason == WAIT_PAUSED) {
        buffer_printf(&why->reason, ", which is paused");
        buffer_printf(&why->advice, "`poolctl pool resume %s` starts it again", pool->name);
    } else if (reason == WAIT_NO_WORKER) {
        buffer_printf(&why->reason, ", which cannot start a worker: %s", pools_trouble(pool));
        buffer_printf(&why->advice, "the start is tried again until it works");
    } else if (reason == WAIT_ALLOCATION) {
        buffer_printf(&why->reason, ", which waits for an allocation: ");
        if (pools_trouble(pool))
            buffer_printf(&why->reason, "%s", pools_trouble(pool));
        else
            workers_describe_start(pool, &why->reason);
        buffer_printf(&why->advice, "`poolctl pool show %s` lists the allocations", pool->name);
    } else if (reason == WAIT_BULK_CHANGE) {
        buffer_printf(&why->reason, ", and a change to many jobs is under way");
    } else if (reason == WAIT_RESOURCES) {
        why_explain_resources(job, viewer, why);
    } else if (reason >= WAIT_RATE) {
        explain_throttle(pool, reason, why);
    } else if (reason != WAIT_NONE) {
        explain_busy_pool(pool, reason, why);
        explain_order(job, pool, why);
        if (viewer == ANY_USER)
            buffer_printf(&why->advice, "; `poolctl start %lld` runs it now", id);
    }
}

static void explain_running(const struct job *job, struct explanation *why)
{
    const bool begun = workers_describe(job, &why->reason);
    const struct pool_worker *worker = workers_of_job(job->id);
    why->cause = begun ? "running" : "backend";
    if (begun)
        buffer_printf(&why->reason, "%sit has been running since %s",
                      why->reason.length ? "; " : "", time_format(job->latest.started_at).text);
    if (job->paused_at) {
        why->cause = "job-paused";
        buffer_printf(&why->reason, ", and paused since %s", time_format(job->paused_at).text);
        buffer_printf(&why->advice, "`poolctl resume %lld` lets it go on", (long long)job->id);
    } else if (job->spec.tty) {
        buffer_printf(&why->advice, "it may be waiting at a prompt; `poolctl attach %lld` joins it",
                      (long long)job->id);
    }
    if (worker && worker->lender)
        buffer_printf(&why->reason, ", in the place of job %lld", (long long)worker->lender->job);
    if (worker && worker->borrower)
        buffer_printf(&why->reason, "; it has lent its place to job %lld, to wait for it",
                      (long long)worker->borrower->job);
}

static void explain_result(const struct attempt *attempt, struct explanation *why)
{
    const bool failed = attempt->state == STATE_FAILED;
    if (failed && attempt->signal)
        buffer_printf(&why->reason, ", killed by %s", signal_format((int)attempt->signal).text);
    else if (failed && attempt->exit_code >= 0)
        buffer_printf(&why->reason, ", with exit code %lld", (long long)attempt->exit_code);
    if (attempt->reason.length)
        buffer_printf(&why->reason, "%s%s",
                      failed && (attempt->signal || attempt->exit_code >= 0) ? "; " : ": ",
                      attempt->reason.data);
}

static void explain_ended(const struct job *job, struct explanation *why)
{
    const long long id = job->id;
    why->cause = "ended";
    buffer_printf(&why->reason, "it has ended as %s", state_name(job_state(job)));
    if (job_state(job) == STATE_SKIPPED && job->broken_edges) {
        buffer_printf(&why->reason, ", since it needed the success of ");
        name_dependencies(why, id, EDGE_BROKEN, job->broken_edges);
        const long long pruned = dependencies_pruned_failure(id);
        if (pruned)
            buffer_printf(&why->advice, "job %lld is pruned, so submit this one anew", pruned);
        else
            buffer_printf(&why->advice, "`poolctl retry` on what did not succeed revives it");
        return;
    }
    explain_result(&job->latest, why);
    if (job->spec.memory > 0 && strstr(buffer_text(&job->latest.reason), CLAUSE_OVER_MEMORY))
        buffer_printf(&why->advice, "`poolctl retry %lld --memory SIZE` runs it with more", id);
    else if (job_state(job) != STATE_SUCCEEDED)
        buffer_printf(&why->advice, "`poolctl retry %lld` runs it again", id);
}

void why_explain(const struct job *job, int64_t viewer, struct explanation *why)
{
    if (job_state(job) == STATE_WAITING)
        explain_waiting(job, why);
    else if (job_state(job) == STATE_QUEUED)
        explain_queued(job, viewer, why);
    else if (job_state(job) == STATE_RUNNING)
        explain_running(job, why);
    else
        explain_ended(job, why);
}

void explanation_free(struct explanation *why)
{
    buffer_free(&why->reason);
    buffer_free(&why->advice);
    edge_list_free(&why->waits_for);
}
