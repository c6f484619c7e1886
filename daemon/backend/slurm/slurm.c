/* The back end that hands jobs to Slurm. executor.h describes the steps. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/outcome_reason.h"
#include "daemon/backend/run_request.h"
#include "daemon/backend/slurm/batch_job.h"
#include "daemon/backend/slurm/monitor.h"
#include "daemon/backend/slurm/submit.h"

/* Signals are dropped while this much waits for a spool that does not answer. */
#define CONTROL_BYTES_MAX 8192
/* What a stop may take beyond its due, before the job is cancelled in Slurm. */
#define STOP_MARGIN_MS 30000
#define ADOPTED_PATIENCE_MS 1500

static bool slurm_init(uv_loop_t *loop, UNUSED struct error *error)
{
    intents_init(loop);
    squeue_init(loop);
    return true;
}

static struct executor *slurm_spawn(const struct executor_setup *setup, UNUSED struct error *error)
{
    struct executor *executor = xcalloc(1, sizeof *executor);

    executor->setup = *setup;
    executor->setup.pool = NULL; /* it may not last */
    uv_timer_init(setup->loop, &executor->timer);
    executor->timer.data = executor;
    return executor;
}

static void slurm_allocate(struct executor *executor, const struct pool_settings *settings,
                           const struct account *account)
{
    submit_start(executor, settings, account, NULL);
}

static struct spool_name name_of(const struct executor *executor)
{
    const struct intent_header *header = &executor->allocation.intent.header;
    struct spool_name name = {SPOOL_OWN_FOLDER};

    if (executor_reuses(executor))
        snprintf(name.text, sizeof name.text, "%" PRId64 ".%" PRId64, header->job, header->attempt);
    return name;
}

static void set_attempt(struct intent_header *header, const struct claim *claim)
{
    header->job = claim->job;
    header->attempt = claim->attempt;
    header->limits[STREAM_STDOUT] = header->limits[STREAM_STDERR] = claim->max_output;
    header->stop_timeout = MIN(claim->stop_time, UNBOUNDED - STOP_MARGIN_MS) + STOP_MARGIN_MS;
}

/* On the node, Slurm has made the worker the job's user, and given it its cards and its cgroup. */
static struct buffer encode_request(const struct executor *executor, struct launch launch)
{
    struct account account = *launch.account;

    account.group_count = 0;
    launch.account = &account;
    launch.cards = launch.scope = NULL;
    return run_request_encode(&launch, &(struct run_context){.slot = executor->setup.slot});
}

static void slurm_run(struct executor *executor, const struct launch *launch)
{
    struct slurm_attempt *attempt = &executor->attempt;
    struct intent_header *header = &executor->allocation.intent.header;

    if (!executor_reuses(executor))
        submit_start(executor, launch->settings, launch->account,
                     pool_settings_reuse(launch->settings) ? NULL : launch);
    set_attempt(header,
                &(struct claim){launch->job, launch->attempt, .stop_time = launch->stop_time,
                                .max_output = launch->spec->max_output});
    attempt->name = name_of(executor);
    attempt->request = encode_request(executor, *launch);
    buffer_set_text(&attempt->upload, launch->input_file);
    attempt->timeout = launch->spec->timeout;
    attempt->is_foreign = header->uid != launch->account->uid;
    executor_wake(executor);
}

static void slurm_stop(struct executor *executor, enum ending ending)
{
    if (!executor_is_busy(executor) || executor->attempt.stop)
        return;
    executor->attempt.stop = ending;
    executor->attempt.stopped_at = executor_now(executor);
    buffer_printf(&executor->attempt.control, "stop %s\n", ending_names[ending]);
    executor_wake(executor);
}

static void slurm_signal(struct executor *executor, int number)
{
    if (!executor_is_busy(executor) || executor->attempt.control.length > CONTROL_BYTES_MAX)
        return;
    buffer_printf(&executor->attempt.control, "signal %d\n", number);
    executor_wake(executor);
}

static pid_t slurm_pid(UNUSED const struct executor *executor)
{
    return 0;
}

static bool slurm_describe(const struct executor *executor, struct buffer *text)
{
    const struct allocation *allocation = &executor->allocation;
    const struct placement place = executor_placement(executor);
    const char *squeue_error = allocation->watcher.open ? squeue_last_error() : NULL;
    const bool begun = executor->attempt.report.started_at;

    if (!place.id)
        buffer_printf(text, "%s is being submitted to Slurm",
                      executor_reuses(executor) ? "an allocation" : "it");
    else if (place.started_at)
        buffer_printf(text, "Slurm job %" PRId64 " %s on %s", place.id,
                      allocation->done ? "has ended" : "is running", place.node);
    else if (listing_is(&allocation->listing, "PENDING"))
        buffer_printf(text, "Slurm job %" PRId64 " is pending (%s)", place.id,
                      allocation->listing.reason);
    else
        buffer_printf(text, "Slurm job %" PRId64 " has yet to begin", place.id);
    if (squeue_error)
        buffer_printf(text, "; Slurm does not answer: %s", squeue_error);
    else if (allocation->last_error[0])
        buffer_printf(text, "; %s", allocation->last_error);
    else if (allocation->omissions)
        buffer_printf(text, "; squeue does not list it");
    return begun;
}

static void slurm_settle(struct executor *executor)
{
    if (!executor_reuses(executor)) {
        intent_discard(executor->setup.serial);
        return;
    }
    executor->allocation.settled = name_of(executor);
    executor->allocation.unsettled = false;
}

static bool slurm_is_outdated(const struct executor *executor, const struct pool_settings *settings)
{
    return executor->allocation.spent ||
           executor->allocation.intent.header.reuse != batch_job_reuse_mark(settings);
}

static void on_released(uv_handle_t *timer)
{
    free(timer->data);
}

static void slurm_release(struct executor *executor)
{
    executor_reset(executor);
    uv_close((uv_handle_t *)&executor->timer, on_released);
}

/* Under `reuse` nothing says whether the attempt was handed over, so it is soon fenced. After a
 * reboot the store may be behind the spool. */
static struct executor *adopt(const struct executor_setup *setup, const struct intent *intent,
                              const struct claim *claim)
{
    struct executor *executor = slurm_spawn(setup, NULL);
    struct slurm_attempt *attempt = &executor->attempt;

    executor->allocation.intent = *intent;
    executor->allocation.intent.header.in_slurm = true; /* version 1 did not say */
    executor->allocation.is_adopted = true;
    attempt->name = name_of(executor);
    attempt->handed = true;
    attempt->handed_at = executor_now(executor);
    attempt->patience = ADOPTED_PATIENCE_MS;
    attempt->in_doubt = executor_reuses(executor) && (!claim->same_boot || claim->forgotten);
    executor->allocation.spent = attempt->in_doubt;
    output_resume(&attempt->copy, &intent->header);
    monitor_start(executor);
    squeue_poll_soon();
    return executor;
}

/* The intent is flushed before sbatch runs, so it can be trusted after a reboot too. */
static enum recovery slurm_recover(const struct executor_setup *setup, const struct claim *claim,
                                   struct executor **adopted, struct outcome *outcome)
{
    struct intent intent = {0};
    const int result = intent_load(intent_path(setup->serial), &intent);

    if (result < 0 && result != -ENOENT) {
        *outcome = outcome_without_status(ENDING_LOST);
        outcome_add_reason(outcome, "the record of its Slurm job cannot be read: %s",
                           strerror(-result));
        return RECOVERY_ENDED;
    }
    const bool is_of_it =
        intent.header.job == claim->job && intent.header.attempt == claim->attempt;
    if (!intent.header.may_run || !(is_of_it || intent.header.reuse)) {
        intent_free(&intent);
        return RECOVERY_NOT_STARTED;
    }
    if (!is_of_it)
        set_attempt(&intent.header, claim);
    *adopted = adopt(setup, &intent, claim);
    return RECOVERY_ALIVE;
}

const struct backend slurm_backend = {
    .init = slurm_init,
    .disown = intents_disown,
    .spawn = slurm_spawn,
    .allocate = slurm_allocate,
    .run = slurm_run,
    .stop = slurm_stop,
    .signal = slurm_signal,
    .pid = slurm_pid,
    .locate = executor_placement,
    .describe = slurm_describe,
    .is_outdated = slurm_is_outdated,
    .settle = slurm_settle,
    .release = slurm_release,
    .recover = slurm_recover,
    .forget = intent_discard,
    .forget_others = intent_discard_others,
};
