#include "daemon/engine/workers.h"

#include <stdlib.h>
#include <sys/param.h>

#include "common/clock.h"
#include "common/log.h"
#include "common/outcome_reason.h"
#include "common/process.h"
#include "daemon/engine/ceilings.h"
#include "daemon/engine/context.h"
#include "daemon/engine/launcher.h"
#include "daemon/engine/outbox.h"
#include "daemon/engine/predecessor.h"

#define ANCESTORS_MOST 256

struct worker {
    struct pool_worker core; /* first, so that either pointer is the other */
    LIST_ENTRY(worker) link;
    struct launcher launcher;
    enum backend_kind kind;
    int64_t serial;
    int64_t losses;    /* of contact. Each voids a start that is yet to be sent */
    int64_t sent_job;  /* the one that its executor has, which may be behind or ahead of `core` */
    bool has_recorded; /* its last job has reached its executor */
    bool dismissed;
};

struct queued_report {
    TAILQ_ENTRY(queued_report) link;
    struct worker_report report;
};

struct command {
    struct effect effect;
    struct worker *worker;
    enum command_kind { RUN, STOP, SIGNAL, ADJUST, SETTLE, ERASE, DISMISS } kind;
    int64_t argument; /* the worker's losses or completed jobs, the ending or the signal */
    struct job job;   /* to run; otherwise only its id */
    struct tree_timing timing;
};

static LIST_HEAD(, worker) workers;
static TAILQ_HEAD(, queued_report) reports = TAILQ_HEAD_INITIALIZER(reports);
static int64_t last_serial;
static int64_t last_old_serial; /* of those from before the latest recovery */

static struct worker_report *add_report(void *launcher, enum report_kind kind)
{
    struct queued_report *queued = xcalloc(1, sizeof(*queued));
    queued->report.worker = &CONTAINER_OF(launcher, struct worker, launcher)->core;
    queued->report.kind = kind;
    TAILQ_INSERT_TAIL(&reports, queued, link);
    return &queued->report;
}

static void drop_reports(const struct worker *worker)
{
    for (struct queued_report *queued = TAILQ_FIRST(&reports), *next; queued; queued = next) {
        next = TAILQ_NEXT(queued, link);
        if (queued->report.worker != &worker->core)
            continue;
        TAILQ_REMOVE(&reports, queued, link);
        free(queued);
    }
}

static void on_placed(void *launcher, const struct placement *placement)
{
    add_report(launcher, REPORT_PLACED)->placement = *placement;
}

static void on_ready(void *launcher, int64_t left, int64_t span)
{
    struct worker_report *report = add_report(launcher, REPORT_READY);
    report->ready.ends_at = left == UNBOUNDED ? POOL_NEVER : engine_now() + left;
    report->ready.span = span;
}

static void on_failed(void *launcher, const char *why)
{
    outcome_add_reason(&add_report(launcher, REPORT_FAILED)->outcome, "%s", why);
}

static void on_measured(void *launcher, int64_t memory)
{
    add_report(launcher, REPORT_MEASURED)->memory = memory;
}

static void on_unstarted(void *launcher, const struct outcome *outcome)
{
    CONTAINER_OF(launcher, struct worker, launcher)->has_recorded = false;
    add_report(launcher, REPORT_ENDED)->outcome = *outcome;
}

static void on_ended(void *launcher, const struct outcome *outcome)
{
    CONTAINER_OF(launcher, struct worker, launcher)->has_recorded = true;
    add_report(launcher, REPORT_ENDED)->outcome = *outcome;
}

static void on_claimed(void *launcher, const struct outcome *outcome, int64_t job, int64_t at)
{
    struct worker_report *report = add_report(launcher, REPORT_CLAIMED);
    report->outcome = *outcome;
    report->claimed = CONTAINER_OF(launcher, struct worker, launcher)->sent_job = job;
    report->claimed_at = at;
}

static void on_gone(void *launcher, const char *why)
{
    launcher_release(launcher);
    CONTAINER_OF(launcher, struct worker, launcher)->losses++;
    outcome_add_reason(&add_report(launcher, why ? REPORT_LEFT : REPORT_GONE)->outcome, "%s",
                       why ? why : "");
}

bool workers_have_reports(void)
{
    return !TAILQ_EMPTY(&reports);
}

bool workers_take_report(struct worker_report *report)
{
    for (struct queued_report *queued = TAILQ_FIRST(&reports), *next; queued; queued = next) {
        next = TAILQ_NEXT(queued, link);
        *report = queued->report;
        TAILQ_REMOVE(&reports, queued, link);
        free(queued);
        if (!((const struct worker *)report->worker)->dismissed)
            return true;
    }
    return false;
}

/* Serials begin at the daemon's start time, so that no earlier daemon has used them. */
int64_t workers_draw_serial(void)
{
    last_serial = MAX(last_serial, engine->started_at * 1000) + 1;
    return last_serial;
}

static struct worker *worker_new(struct hosted_pool *pool, int64_t slot, int64_t kind,
                                 int64_t serial)
{
    struct worker *worker = xcalloc(1, sizeof(*worker));
    worker->core.slot = (uint32_t)slot;
    worker->kind = (enum backend_kind)kind;
    worker->launcher = (struct launcher){
        .backend = backend_get(worker->kind), .pool = pool, .ended = on_unstarted, .gone = on_gone};
    worker->core.starting = pool_settings_reuse(&pool->settings);
    worker->serial = serial;
    last_serial = MAX(last_serial, serial);
    LIST_INSERT_HEAD(&workers, worker, link);
    return worker;
}

static void worker_free(struct worker *worker)
{
    launcher_release(&worker->launcher);
    drop_reports(worker);
    LIST_REMOVE(worker, link);
    free(worker);
}

static void send_job(struct worker *worker, struct job *job, bool ahead)
{
    worker->sent_job = job->id;
    launcher_run(&worker->launcher, job, ahead);
}

/* While a stop or a signal waited for its commit, the worker may have started another job ahead. */
static void carry_out(struct command *command)
{
    struct launcher *launcher = &command->worker->launcher;
    const struct backend *backend = launcher->backend;
    const int64_t serial = command->worker->serial;
    const bool same_job = command->job.id == command->worker->sent_job;
    if (command->kind == RUN && command->argument == command->worker->losses) {
        send_job(command->worker, &command->job, false);
    } else if (command->kind == STOP && same_job) {
        launcher_stop(launcher, (enum ending)command->argument);
    } else if (command->kind == SIGNAL && same_job) {
        launcher_signal(launcher, (int)command->argument);
    } else if (command->kind == ADJUST && same_job) {
        launcher_adjust(launcher, command->timing);
    } else if (command->kind == SETTLE && launcher->executor) {
        backend->settle(launcher->executor);
    } else if (command->kind == ERASE && launcher->executor && !command->worker->core.job &&
               command->argument == command->worker->core.completed) {
        backend->erase(launcher->executor);
    } else if (command->kind == DISMISS) {
        worker_free(command->worker);
        backend->forget(serial);
    }
}

static void on_committed(struct effect *effect, const struct error *failure)
{
    struct command *command = CONTAINER_OF(effect, struct command, effect);
    if (!failure)
        carry_out(command);
    job_free(&command->job);
    free(command);
}

static struct command *send_later(struct worker *worker, enum command_kind kind, int64_t argument)
{
    struct command *command = xcalloc(1, sizeof(*command));
    command->effect = (struct effect){.fire = on_committed, .durable = true};
    command->worker = worker;
    command->kind = kind;
    command->argument = argument;
    outbox_add(&command->effect);
    return command;
}

static struct executor_setup setup_of(struct worker *worker)
{
    static const struct executor_events events = {.placed = on_placed,
                                                  .ready = on_ready,
                                                  .failed = on_failed,
                                                  .measured = on_measured,
                                                  .ended = on_ended,
                                                  .claimed = on_claimed,
                                                  .gone = on_gone};
    return (struct executor_setup){
        .loop = engine->loop,
        .events = &events,
        .owner = &worker->launcher,
        .pool = worker->launcher.pool->name,
        .slot = worker->core.slot,
        .serial = worker->serial,
    };
}

struct pool_worker *workers_spawn(struct hosted_pool *pool)
{
    struct worker *worker = worker_new(pool, pool_free_slot(&pool->core), pool->settings.backend,
                                       workers_draw_serial());
    const struct executor_setup setup = setup_of(worker);
    struct error error;
    worker->launcher.executor = worker->launcher.backend->spawn(&setup, &error);
    if (worker->launcher.executor) {
        if (!pool->core.spawning.refused)
            pools_set_trouble(pool, "");
        if (worker->core.starting)
            launcher_allocate(&worker->launcher);
        return &worker->core;
    }
    if (!pools_set_trouble(pool, error.message))
        log_warning("pool %s: %s; trying again", pool->name, error.message);
    worker_free(worker);
    return NULL;
}

struct pool_worker *workers_restore(const struct job *job)
{
    struct worker *worker =
        worker_new(pools_of_job(job), job->latest.slot, job->backend, job->serial);
    worker->core.job = job->id;
    return &worker->core;
}

static struct claim claim_of(const struct job *job)
{
    const int64_t ran = clock_wall_ms() - job->latest.started_at;
    return (struct claim){
        .job = job->id,
        .attempt = job->latest.number,
        .same_boot = job->boot == engine->boot,
        .other_pids = predecessor->other_pids,
        .socket = engine->paths->socket,
        .timeout = job->spec.timeout == UNBOUNDED ? UNBOUNDED : job->spec.timeout - ran,
        .max_output = job->spec.max_output,
        .stop_time = launcher_stop_time(pools_of_job(job), job),
        .forgotten = predecessor->forgotten,
    };
}

/* No worker has the serial 0, so the back end goes by the processes' variables. */
void workers_kill_attempt(const struct job *job)
{
    struct claim claim = claim_of(job);
    claim.superseded = true;
    backend_get(BACKEND_LOCAL)
        ->recover(&(struct executor_setup){0}, &claim, &(struct executor *){0},
                  &(struct outcome){0});
}

enum recovery workers_recover(struct pool_worker *core, const struct job *job, bool superseded,
                              struct outcome *outcome)
{
    struct worker *worker = (struct worker *)core;
    if (predecessor->original)
        return RECOVERY_FOREIGN;
    const struct executor_setup setup = setup_of(worker);
    struct claim claim = claim_of(job);
    claim.superseded = superseded;
    worker->sent_job = job->id;
    if (superseded)
        worker->serial = 0; /* so that its dismissal leaves the files alone */
    return worker->launcher.backend->recover(&setup, &claim, &worker->launcher.executor, outcome);
}

bool workers_reuse(struct pool_worker *core)
{
    struct worker *worker = (struct worker *)core;
    const struct launcher *launcher = &worker->launcher;
    if (worker->kind != launcher->pool->settings.backend ||
        (core->starting && !pool_settings_reuse(&launcher->pool->settings)) ||
        (launcher->executor && launcher->backend->is_outdated &&
         launcher->backend->is_outdated(launcher->executor, &launcher->pool->settings)))
        return false;
    if (launcher->backend->settle)
        send_later(worker, SETTLE, 0);
    return true;
}

void workers_dismiss(struct pool_worker *core)
{
    struct worker *worker = (struct worker *)core;
    worker->dismissed = true;
    send_later(worker, DISMISS, 0);
}

void workers_assign(const struct pool_worker *core, struct job *job)
{
    const struct worker *worker = (const struct worker *)core;
    job->latest.slot = core->slot;
    job->backend = worker->kind;
    job->serial = worker->serial;
}

void workers_run(struct pool_worker *core, struct job *job, bool ahead)
{
    struct worker *worker = (struct worker *)core;
    store_job_load_blobs(engine->store, job);
    if (ahead && !store_has_failed(engine->store))
        send_job(worker, job, true);
    else
        send_later(worker, RUN, worker->losses)->job = *job;
    *job = (struct job){0};
}

static struct worker *find(int64_t serial)
{
    struct worker *worker;
    LIST_FOREACH (worker, &workers, link)
        if (worker->serial == serial)
            return worker;
    return NULL;
}

void workers_stop(const struct job *job)
{
    struct worker *worker = find(job->serial);
    if (worker)
        send_later(worker, STOP, job->stop)->job.id = job->id;
}

void workers_signal(const struct job *job, int number)
{
    struct worker *worker = find(job->serial);
    if (worker)
        send_later(worker, SIGNAL, number)->job.id = job->id;
}

void workers_adjust(const struct job *job)
{
    struct worker *worker = find(job->serial);
    if (!worker || !worker->launcher.backend->adjust)
        return;
    struct command *command = send_later(worker, ADJUST, 0);
    command->job.id = job->id;
    command->timing = (struct tree_timing){
        job->spec.timeout, ceilings_time(worker->launcher.pool, job), job->paused_at != 0};
}

bool workers_check_adjustable(const struct job *job, struct error *error)
{
    const struct worker *worker = job->serial ? find(job->serial) : NULL;
    const struct launcher *launcher = worker ? &worker->launcher : NULL;
    if (!launcher || !launcher->backend->adjust)
        return error_set(error, ERROR_REJECTED,
                         "it runs %s, so it cannot be paused, nor its timeout moved",
                         launcher ? "on Slurm" : "in the client that submitted it");
    return (launcher->executor && launcher->backend->can_adjust(launcher->executor)) ||
           error_set(error, ERROR_REJECTED,
                     "its worker is of an earlier release, and can neither pause it nor move its "
                     "timeout");
}

pid_t workers_pid_of_job(const struct job *job)
{
    const struct worker *worker = job->serial ? find(job->serial) : NULL;
    return worker && worker->launcher.executor && worker->launcher.backend->job_pid
               ? worker->launcher.backend->job_pid(worker->launcher.executor, job->id,
                                                   job->latest.number)
               : 0;
}

int workers_open_terminal(int64_t job, int64_t attempt)
{
    return backend_get(BACKEND_LOCAL)->open_terminal(job, attempt);
}

int64_t workers_serial(const struct pool_worker *core)
{
    return ((const struct worker *)core)->serial;
}

bool workers_may_start_ahead(const struct pool_worker *core)
{
    return ((const struct worker *)core)->has_recorded;
}

pid_t workers_pid(const struct pool_worker *core)
{
    const struct launcher *launcher = &((const struct worker *)core)->launcher;
    return launcher->executor ? launcher->backend->pid(launcher->executor) : 0;
}

struct placement workers_locate(const struct pool_worker *core)
{
    const struct launcher *launcher = &((const struct worker *)core)->launcher;
    return launcher->executor && launcher->backend->locate
               ? launcher->backend->locate(launcher->executor)
               : (struct placement){0};
}

void workers_describe_start(const struct hosted_pool *pool, struct buffer *text)
{
    const struct pool_worker *core = TAILQ_FIRST(&pool->core.idle);
    while (core && !core->starting)
        core = TAILQ_NEXT(core, link);
    const struct launcher *launcher = core ? &((const struct worker *)core)->launcher : NULL;
    if (launcher && launcher->executor)
        launcher->backend->describe(launcher->executor, text);
}

struct hosted_pool *workers_pool(const struct pool_worker *core)
{
    return ((const struct worker *)core)->launcher.pool;
}

struct pool_worker *workers_of_job(int64_t job)
{
    struct worker *worker;
    LIST_FOREACH (worker, &workers, link)
        if (!worker->dismissed && worker->core.job == job)
            return &worker->core;
    return NULL;
}

bool workers_usage_of_job(int64_t job, struct usage *usage)
{
    const struct pool_worker *worker = workers_of_job(job);
    const pid_t pid = worker ? workers_pid(worker) : 0;
    *usage = pid ? usage_below(pid, WORKERS_USAGE_PROCESSES, false) : (struct usage){0};
    return pid != 0;
}

/* A worker adopts its job's orphans, so it is an ancestor of all of them. */
int64_t workers_job_of_process(pid_t process)
{
    struct process found;
    for (int hops = 0; hops < ANCESTORS_MOST && process > 1 && process_read(process, &found) == 0;
         hops++) {
        process = found.parent;
        const struct worker *worker;
        LIST_FOREACH (worker, &workers, link)
            if (!worker->dismissed && process > 1 && workers_pid(&worker->core) == process)
                return worker->core.job;
    }
    return 0;
}

bool workers_describe(const struct job *job, struct buffer *text)
{
    const struct worker *worker = job->serial ? find(job->serial) : NULL;
    return !worker || !worker->launcher.executor ||
           worker->launcher.backend->describe(worker->launcher.executor, text);
}

void workers_erase_results(void)
{
    struct worker *worker;
    LIST_FOREACH (worker, &workers, link)
        if (!worker->dismissed && !worker->core.job && worker->launcher.backend->erase)
            send_later(worker, ERASE, worker->core.completed);
}

static bool is_adopted(int64_t serial)
{
    const struct worker *worker = find(serial);
    return worker && !worker->dismissed;
}

void workers_stop_strays(void)
{
    for (enum backend_kind kind = 0; kind < BACKEND_COUNT; kind++)
        if (backend_get(kind)->stop_others)
            backend_get(kind)->stop_others(is_adopted);
}

static bool is_ours(int64_t serial)
{
    return (serial > last_old_serial && serial <= last_serial) || find(serial);
}

static void remove_strays(UNUSED struct effect *effect, const struct error *failure)
{
    for (enum backend_kind kind = 0; !failure && kind < BACKEND_COUNT; kind++)
        backend_get(kind)->forget_others(is_ours);
}

void workers_remove_strays(void)
{
    static struct effect effect = {.fire = remove_strays, .durable = true};
    last_old_serial = workers_draw_serial();
    outbox_add(&effect);
}

void workers_unload(void)
{
    for (struct worker *worker = LIST_FIRST(&workers), *next; worker; worker = next) {
        next = LIST_NEXT(worker, link);
        worker_free(worker);
    }
}
