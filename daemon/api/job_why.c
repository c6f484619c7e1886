/* job.why: what keeps a job from starting, and what would change that. */
#include <sys/param.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/json.h"
#include "common/log_files.h"
#include "daemon/api/methods.h"
#include "daemon/api/record.h"
#include "daemon/engine/batches.h"
#include "daemon/engine/dependencies.h"
#include "daemon/engine/jobs.h"
#include "daemon/engine/pools.h"
#include "daemon/engine/workers.h"

#define DEPENDENCIES_SHOWN 5
#define TAIL_LINES 5
#define TAIL_BYTES 2048

struct explanation {
    struct engine *engine;
    const struct job *job;
    long long id;
    const char *cause; /* the first one found */
    struct buffer reason, advice;
    json_t *details;
};

static void begin_cause(struct explanation *why, const char *cause)
{
    buffer_printf(&why->reason, "%s", why->cause ? "; " : "");
    buffer_printf(&why->advice, "%s", why->advice.length ? "; " : "");
    why->cause = why->cause ? why->cause : cause;
}

static void name_dependencies(struct explanation *why, enum edge_status status, int64_t count)
{
    struct edge_list edges = {0};
    store_edges_to(why->engine->store, why->id, 1U << status, DEPENDENCIES_SHOWN, &edges);
    json_t *names = json_array();
    for (size_t i = 0; i < edges.count; i++) {
        const int64_t parent = edges.items[i].parent;
        enum job_state state;
        buffer_printf(&why->reason, "%s", i ? ", " : "");
        dependencies_name(why->engine, parent, &why->reason);
        if (store_job_state(why->engine->store, parent, ANY_USER, &state))
            buffer_printf(&why->reason, " (%s)", state_name(state));
        json_array_append_new(names, record_of_parent(why->engine, parent));
    }
    if (count > (int64_t)edges.count)
        buffer_printf(&why->reason, " and %lld more", (long long)count - (long long)edges.count);
    json_object_set_new(why->details, "waits_for", names);
    edge_list_free(&edges);
}

static void explain_waiting(struct explanation *why)
{
    const struct job *job = why->job;
    if (job->spec.hold) {
        begin_cause(why, "held");
        buffer_printf(&why->reason, "it is held");
        buffer_printf(&why->advice, "`poolctl release %lld` lets it go", why->id);
    }
    if (job->pending_edges) {
        begin_cause(why, "dependency");
        buffer_printf(&why->reason, "it waits for ");
        name_dependencies(why, EDGE_PENDING, job->pending_edges);
        buffer_printf(&why->advice, "it is queued once its dependencies have ended; `poolctl why` "
                                    "on one says what holds that back");
    }
    if (job->due_at) {
        const int64_t left = job->due_at - clock_wall_ms();
        begin_cause(why, "time");
        buffer_printf(&why->reason, "%s is due at %s, in %s",
                      job->retries_used ? "its retry" : "it", time_format(job->due_at).text,
                      duration_format(left > 0 ? (left + 999) / 1000 * 1000 : 0).text);
        buffer_printf(&why->advice, "to run it now, `poolctl cancel %lld` and `poolctl retry %lld`",
                      why->id, why->id);
    }
    const struct batch *batch = store_batch(why->engine->store, job->batch);
    if (!why->cause && batch && batch->limit) {
        begin_cause(why, "batch-limit");
        buffer_printf(&why->reason, "batch %s may have only %lld queued or running at once",
                      batch->name, (long long)batch->limit);
        buffer_printf(&why->advice, "its turn comes as earlier jobs of the batch end");
    }
    if (!why->cause)
        buffer_printf(&why->reason, "a change to many jobs is under way, and has yet to reach it");
}

static void explain_busy_pool(struct explanation *why, const struct hosted_pool *pool)
{
    const struct pool *core = &pool->core;
    const long long workers = pool_size(core), most = core->rules.max_size;
    buffer_printf(&why->reason, ", and all of its workers (%lld) are busy", workers);
    if (workers >= most) {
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
        buffer_printf(&why->reason, "the queue was not full (now %zu of %lld)",
                      queue_length(&core->queue), (long long)core->rules.capacity);
    buffer_printf(
        &why->advice,
        "`poolctl pool set %s --growth eager` or `--core-size %lld` starts more workers now",
        pool->name, most);
}

static void explain_queued(struct explanation *why)
{
    const struct hosted_pool *pool = pools_of_job(why->engine, why->job);
    const size_t position = queue_ahead_of(&pool->core.queue, job_ticket(why->job)) + 1;
    json_object_set_new(why->details, "position", json_integer((json_int_t)position));
    buffer_printf(&why->reason, "it is number %zu of %zu in the queue of pool %s", position,
                  queue_length(&pool->core.queue), pool->name);
    if (!pool->defined) {
        why->cause = "pool-missing";
        buffer_printf(&why->reason, ", which has left the config");
        buffer_printf(&why->advice,
                      "put the pool back and reload, or `poolctl set %lld --to-pool NAME`",
                      why->id);
    } else if (pool->core.held) {
        why->cause = "stopping";
        buffer_printf(&why->reason, ", and %s",
                      why->engine->failing.now ? why->engine->failing.cause.message
                                               : "the daemon is stopping");
    } else if (pool->core.paused) {
        why->cause = "paused";
        buffer_printf(&why->reason, ", which is paused");
        buffer_printf(&why->advice, "`poolctl pool resume %s` starts it again", pool->name);
    } else if (pools_trouble(pool)) {
        why->cause = "no-worker";
        buffer_printf(&why->reason, ", which cannot start a worker: %s", pools_trouble(pool));
        buffer_printf(&why->advice, "the start is tried again until it works");
    } else {
        why->cause = "queue";
        explain_busy_pool(why, pool);
        if (position > 1 && pool->settings.queue == QUEUE_PRIORITY)
            buffer_printf(&why->advice,
                          "; `poolctl set %lld --priority N` moves it ahead of lower priorities",
                          why->id);
    }
}

static void explain_running(struct explanation *why)
{
    const bool begun = workers_describe(why->engine, why->job, &why->reason);
    why->cause = begun ? "running" : "backend";
    if (begun)
        buffer_printf(&why->reason, "%sit has been running since %s",
                      why->reason.length ? "; " : "",
                      time_format(why->job->latest.started_at).text);
    loans_describe(why->engine, why->id, &why->reason);
}

/* The last few lines of its stderr, wherever that went. */
static void add_stderr_tail(struct explanation *why)
{
    const struct job *job = why->job;
    const struct log_name name = {job->id, job->latest.number,
                                  job->spec.merge_output ? STREAM_STDOUT : STREAM_STDERR};
    char tail[TAIL_BYTES];
    AUTO_CLOSE int fd = log_file_open_read(name);
    const ssize_t length = pread(fd, tail, sizeof(tail), MAX(log_file_size(name) - TAIL_BYTES, 0));
    if (length <= 0)
        return;
    size_t start = (size_t)length - 1;
    for (int lines = 0; start > 0 && (tail[start - 1] != '\n' || ++lines < TAIL_LINES);)
        start--;
    json_object_set_new(why->details, "stderr_tail",
                        json_bytes(tail + start, (size_t)length - start));
}

static void explain_result(struct explanation *why)
{
    const struct attempt *attempt = &why->job->latest;
    const bool failed = job_state(why->job) == STATE_FAILED;
    if (failed && attempt->signal)
        buffer_printf(&why->reason, ", killed by %s", signal_format((int)attempt->signal).text);
    else if (failed && attempt->exit_code >= 0)
        buffer_printf(&why->reason, ", with exit code %lld", (long long)attempt->exit_code);
    if (attempt->reason.length)
        buffer_printf(&why->reason, "%s%s",
                      failed && (attempt->signal || attempt->exit_code >= 0) ? "; " : ": ",
                      attempt->reason.data);
    if (state_is_retried(job_state(why->job)))
        add_stderr_tail(why);
}

static void explain_ended(struct explanation *why)
{
    const struct job *job = why->job;
    why->cause = "ended";
    buffer_printf(&why->reason, "it has ended as %s", state_name(job_state(job)));
    if (job_state(job) == STATE_SKIPPED && job->broken_edges) {
        buffer_printf(&why->reason, ", since it needed the success of ");
        name_dependencies(why, EDGE_BROKEN, job->broken_edges);
        const long long pruned = dependencies_pruned_failure(why->engine, why->id);
        if (pruned)
            buffer_printf(&why->advice, "job %lld is pruned, so submit this one anew", pruned);
        else
            buffer_printf(&why->advice, "`poolctl retry` on what did not succeed revives it");
        return;
    }
    explain_result(why);
    if (job_state(job) != STATE_SUCCEEDED)
        buffer_printf(&why->advice, "`poolctl retry %lld` runs it again", why->id);
}

bool job_why(struct call *call, const json_t *params, struct error *error)
{
    AUTO_JOB struct job job = {0};
    if (!params_read_job(call, params, &job, error))
        return false;
    struct explanation why = {
        .engine = call->engine, .job = &job, .id = job.id, .details = json_object()};
    if (job_state(&job) == STATE_WAITING) {
        explain_waiting(&why);
    } else if (job_state(&job) == STATE_QUEUED) {
        explain_queued(&why);
    } else if (job_state(&job) == STATE_RUNNING) {
        explain_running(&why);
    } else {
        explain_ended(&why);
    }
    json_t *result =
        json_pack("{sI ss ss so so}", "id", why.id, "state", state_name(job_state(&job)), "cause",
                  why.cause ? why.cause : "queue", "reason", json_sentence(why.reason.data),
                  "advice", json_sentence(why.advice.data));
    json_object_update_new(result, why.details);
    buffer_free(&why.reason);
    buffer_free(&why.advice);
    return call_reply(call, result);
}
