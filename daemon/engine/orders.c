#include "daemon/engine/orders.h"

#include <stdlib.h>

#include "common/fault.h"
#include "common/outcome_reason.h"
#include "daemon/engine/users.h"

struct order {
    struct effect effect;
    struct worker *worker;
    enum order_kind kind;
    int64_t argument; /* the contact, ending or signal */
    struct job job;   /* to run */
};

static void stop_identifying(struct worker *worker)
{
    lookup_abandon(worker->lookup);
    worker->lookup = NULL;
    worker->signals = 0;
    job_free(&worker->identifying);
}

void worker_release_executor(struct worker *worker)
{
    stop_identifying(worker);
    if (worker->executor)
        backend_get(worker->kind)->release(worker->executor);
    worker->executor = NULL;
    worker->contact++;
}

void worker_free(struct worker *worker)
{
    worker_release_executor(worker);
    loans_end_all(worker);
    LIST_REMOVE(worker, link);
    free(worker);
}

static void launch(const struct worker *worker, const struct job *job,
                   const struct account *account)
{
    const struct engine *engine = worker->engine;
    struct job_spec spec = job->spec;
    /* Those who share worker.user would read each other's secrets in /proc. */
    if (!field_given(&spec, JOB_BASE_ENV) || users_run_as(worker->pool, job)->length)
        spec.base_env = account->login_env;
    AUTO_BUFFER struct buffer directory = {0};
    job_spec_directory(&job->spec, account->home, &directory);
    spec.cwd = directory;
    const struct launch launch = {
        .job = job->id,
        .attempt = job->latest.number,
        .spec = &spec,
        .settings = &worker->pool->settings,
        .account = account,
        .socket = engine->paths->socket,
    };
    fault_point("before-start");
    backend_get(worker->kind)->run(worker->executor, &launch);
    fault_point("after-start");
}

static void end_unstarted(struct worker *worker, enum ending ending, const char *reason)
{
    struct outcome outcome = outcome_without_status(ending);
    outcome_add_reason(&outcome, "%s", reason);
    stop_identifying(worker);
    worker_ended(worker, &outcome);
}

static void identify(struct worker *worker);

static void on_identified(void *context, const struct lookup *lookup)
{
    struct worker *worker = context;
    struct error error = lookup->error;
    users_remember(worker->engine, lookup);
    if (strcmp(buffer_text(users_run_as(worker->pool, &worker->identifying)),
               lookup->other_name ? lookup->other_name : "") != 0) {
        identify(worker);
    } else if (lookup->found &&
               users_check_allowed(worker->engine, lookup->uid, worker->pool, &error)) {
        launch(worker, &worker->identifying,
               lookup->other_name ? &lookup->other : &lookup->account);
        for (; worker->signals; worker->signals &= worker->signals - 1)
            backend_get(worker->kind)
                ->signal(worker->executor, __builtin_ctzll(worker->signals) + 1);
        stop_identifying(worker);
    } else {
        end_unstarted(worker, ENDING_NOT_RUN, error.message);
    }
}

static void identify(struct worker *worker)
{
    const struct buffer *user = users_run_as(worker->pool, &worker->identifying);
    worker->lookup = lookup_begin(&worker->engine->lookups, (uid_t)worker->identifying.uid,
                                  user->length ? user->data : NULL, on_identified, worker);
}

/* Takes the job. */
static void start(struct worker *worker, struct job *job)
{
    if (users_is_owner(worker->engine, job->uid) && !users_run_as(worker->pool, job)->length) {
        launch(worker, job, &worker->engine->account);
        return;
    }
    worker->identifying = *job;
    *job = (struct job){0};
    identify(worker);
}

static void carry_out(struct order *order)
{
    struct worker *worker = order->worker;
    const struct backend *backend = backend_get(worker->kind);
    const int64_t serial = worker->serial;
    if (order->kind == ORDER_DISMISS) {
        worker_free(worker);
        backend->forget(serial);
    } else if (order->kind == ORDER_RUN && order->argument == worker->contact) {
        start(worker, &order->job);
    } else if (order->kind == ORDER_STOP && worker->lookup) {
        end_unstarted(worker, (enum ending)order->argument, "");
    } else if (order->kind == ORDER_STOP && worker->executor) {
        backend->stop(worker->executor, (enum ending)order->argument);
    } else if (order->kind == ORDER_SIGNAL && worker->lookup) {
        worker->signals |= UINT64_C(1) << (order->argument - 1);
    } else if (order->kind == ORDER_SIGNAL && worker->executor) {
        backend->signal(worker->executor, (int)order->argument);
    } else if (order->kind == ORDER_SETTLE && worker->executor) {
        backend->settle(worker->executor);
    }
}

static void fire_order(struct effect *effect, const struct error *failure)
{
    struct order *order = CONTAINER_OF(effect, struct order, effect);
    if (!failure)
        carry_out(order);
    job_free(&order->job);
    free(order);
}

struct job *order_give(struct worker *worker, enum order_kind kind, int64_t argument)
{
    struct order *order = xcalloc(1, sizeof(*order));
    order->effect = (struct effect){.fire = fire_order, .durable = true};
    order->worker = worker;
    order->kind = kind;
    order->argument = argument;
    outbox_add(worker->engine, &order->effect);
    return &order->job;
}
